import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/**
 * Reads pairs of lines, a reader's schema and a writer's, and answers each pair with one line: empty if the reader can
 * read the writer's data. A line holds the schemas that are referred to and then the schema itself, between tabs.
 */
public class CanRead {
    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String reader; (reader = lines.readLine()) != null; ) {
            System.out.println(objection(reader, lines.readLine()).replace('\n', ' '));
        }
    }

    static String objection(String reader, String writer) {
        try {
            var verdict = SchemaCompatibility.checkReaderWriterCompatibility(parse(reader), parse(writer));
            var faults = verdict.getResult().getIncompatibilities();
            return faults.isEmpty() ? "" : faults.get(0).getType() + " at " + faults.get(0).getLocation();
        } catch (RuntimeException invalid) {
            return "invalid schema: " + invalid;
        }
    }

    static Schema parse(String line) {
        var parser = new Schema.Parser();
        Schema last = null;
        for (String text : line.split("\t")) {
            last = parser.parse(text);
        }
        return last;
    }
}
