"""Amazon MSK's IAM login: OAUTHBEARER, with a token that AWS's own library signs."""

import logging
import threading
from collections.abc import Mapping
from time import monotonic
from typing import Any

from rulestream.errors import OutageError, SetupError
from rulestream.settings.kafka import MECHANISM_KEYS, MSK_IAM, msk_region

log = logging.getLogger(__name__)

_REUSE_SECONDS = 60  # a token is good for 15 minutes, and each new one may ask AWS for credentials


class MskLogin:
    """Any thread may use it. Each client asks for the next token on a thread of its own, even while it is idle."""

    def __init__(self, kafka: Mapping[str, str]) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise SetupError(f"sasl.mechanism: {MSK_IAM} needs rulestream's extra [aws]") from None
        self._sign = MSKAuthTokenProvider.generate_auth_token
        self._region = msk_region(kafka)
        self._mechanism = {key: "OAUTHBEARER" for key in MECHANISM_KEYS if key in kafka}
        self._protocol = kafka.get("security.protocol", "SASL_SSL")
        self._lock = threading.Lock()
        self._latest: tuple[str, float] | None = None
        self._renewal = 0.0

    def client_settings(self) -> dict[str, Any]:
        """Raises SetupError if no token could ever be signed, or OutageError if none can be just now."""
        self._token()  # a client would only say that it got none
        return self._mechanism | {"security.protocol": self._protocol, "oauth_cb": self._refresh}

    def _refresh(self, _: str | None) -> tuple[str, float]:
        try:
            return self._token()
        except OutageError as error:
            log.warning("%s", error)
            raise

    def _token(self) -> tuple[str, float]:
        with self._lock:
            if self._latest is None or monotonic() > self._renewal:
                try:
                    token, expiry_milliseconds = self._sign(self._region)
                except Exception as error:  # each source of credentials fails in its own way
                    why = "there are no AWS credentials" if isinstance(error, AttributeError) else repr(error)
                    raise (OutageError if self._latest else SetupError)(
                        f"cannot sign the login to Amazon MSK: {why}; give this process an IAM role, AWS_PROFILE, or "
                        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    ) from None
                self._latest, self._renewal = (token, expiry_milliseconds / 1000), monotonic() + _REUSE_SECONDS
            return self._latest
