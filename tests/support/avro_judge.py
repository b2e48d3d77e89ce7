"""Java Avro's verdict on whether one schema can read what another wrote."""

import json
import subprocess
import threading
from pathlib import Path

from tests.support.java import AVRO, classpath, java_command


class AvroJudge:
    """Ready once made, so that no request to the registry has to wait for Maven or the JVM."""

    def __init__(self):
        call = java_command(classpath(AVRO), Path(__file__).with_name("CanRead.java"), heap="128m")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(call, encoding="utf-8", **pipes)
        self._turn = threading.Lock()
        self.objection(['"int"'], ['"int"'])

    def objection(self, reader, writer):
        """Empty if compatible. Each side is a list of schema texts: those referred to, then the schema itself."""
        with self._turn:
            for texts in (reader, writer):
                print("\t".join(json.dumps(json.loads(text)) for text in texts), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            assert answer, "the Java judge ended without an answer"
            return answer.strip()

    def close(self):
        self._process.communicate()
