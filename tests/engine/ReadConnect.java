import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line as a sink's converter does, and prints what it understood: every field, and decimals as numbers. */
public class ReadConnect {
    public static void main(String[] arguments) throws Exception {
        var reader = new JsonConverter();
        reader.configure(Map.of("replace.null.with.default", false), false);
        var writer = new JsonConverter();
        writer.configure(
            Map.of("replace.null.with.default", false, "schemas.enable", false, "decimal.format", "NUMERIC"), false);
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            var read = reader.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
            ConnectSchema.validateValue(read.schema(), read.value());
            System.out.write(writer.fromConnectData("topic", read.schema(), read.value()));
            System.out.println();
        }
    }
}
