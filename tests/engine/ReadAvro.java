import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;

/** For each line of a schema, a tab and a datum in hexadecimal, prints the datum as JSON. */
public class ReadAvro {
    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = lines.readLine()) != null; ) {
            var parts = line.split("\t");
            var schema = new Schema.Parser().setValidateDefaults(true).parse(parts[0]);
            var decoder = DecoderFactory.get().binaryDecoder(HexFormat.of().parseHex(parts[1]), null);
            out.println(new GenericDatumReader<>(schema).read(null, decoder));
            if (!decoder.isEnd()) {
                throw new IllegalStateException("bytes are left over");
            }
        }
    }
}
