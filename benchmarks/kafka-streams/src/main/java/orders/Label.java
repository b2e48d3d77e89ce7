package orders;

import com.fasterxml.jackson.core.io.SerializedString;
import org.apache.avro.util.Utf8;

/** A text that is written again and again, encoded once for each format. */
record Label(SerializedString json, Utf8 avro) {
    Label(String text) {
        this(new SerializedString(text), new Utf8(text));
    }
}
