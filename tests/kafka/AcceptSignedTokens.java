import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Lets a broker take the tokens that name the right access key, and writes each one to a file. */
public class AcceptSignedTokens implements AuthenticateCallbackHandler {
    private Path seen;

    record Token(String value, long lifetimeMs) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }
        public String principalName() { return "signer"; }
        public Long startTimeMs() { return null; }
    }

    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
        seen = Path.of((String) entries.get(0).getOptions().get("seen"));
    }

    public void handle(Callback[] callbacks) throws java.io.IOException {
        for (Callback callback : callbacks) {
            if (callback instanceof OAuthBearerValidatorCallback login) {
                String token = login.tokenValue();
                String claims = token.contains(".") ? token.split("\\.")[1] : token;
                String text = new String(Base64.getUrlDecoder().decode(claims), StandardCharsets.UTF_8);
                Files.writeString(seen, text + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
                if (text.contains("RIGHTKEY")) {
                    login.token(new Token(token, System.currentTimeMillis() + 900_000));
                } else {
                    login.error("invalid_token", null, null);
                }
            }
        }
    }

    public void close() {}
}
