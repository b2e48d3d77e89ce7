package orders;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/**
 * Avro in Confluent's wire format, with the schemas known beforehand. Orders are generic records, through the fast
 * reader. Results go straight to the encoder, as a generated class would send them.
 */
final class AvroFormat extends Format {
    private static final int PREFIX_BYTES = 5, NULL = 0, PRESENT = 1;

    private final Label ruleset, version;
    private final byte[] prefix;
    private final DatumReader<Object> reader;
    private final GenericDatumWriter<Object> writer;
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private final BinaryEncoder out = EncoderFactory.get().binaryEncoder(buffer, null);
    private BinaryDecoder in;

    AvroFormat(Properties settings, Label ruleset, Label version) {
        this.ruleset = ruleset;
        this.version = version;
        prefix = ByteBuffer.allocate(PREFIX_BYTES).putInt(1, Integer.parseInt(settings.getProperty("output.schema.id"))).array();
        var data = new GenericData().setFastReaderEnabled(true);
        data.addLogicalTypeConversion(new Conversions.DecimalConversion());
        Schema input = new Schema.Parser().parse(settings.getProperty("input.schema"));
        Schema mended = withoutResult(new Schema.Parser().parse(settings.getProperty("output.schema")));
        useJavaStrings(input);
        useJavaStrings(mended);
        reader = new GenericDatumReader<>(input, mended, data);
        writer = new GenericDatumWriter<>(mended, data);
    }

    @Override
    Object read(byte[] data) throws IOException {
        in = DecoderFactory.get().binaryDecoder(data, PREFIX_BYTES, data.length - PREFIX_BYTES, in);
        return reader.read(null, in);
    }

    @Override
    byte[] write(Order order) throws IOException {
        buffer.reset();
        out.writeFixed(prefix);
        writer.write(order.fields, out);
        out.writeIndex(PRESENT);
        out.writeString(order.status.label.avro());
        out.writeString(ruleset.avro());
        out.writeString(version.avro());
        out.writeArrayStart();
        out.setItemCount(order.results.size());
        for (Order.Entry entry : order.results) {
            write(entry);
        }
        out.writeArrayEnd();
        out.flush();
        return buffer.toByteArray();
    }

    private void write(Order.Entry entry) throws IOException {
        out.startItem();
        out.writeString(entry.rule().avro());
        out.writeString(entry.path().avro());
        out.writeString(entry.status().label.avro());
        optional(entry.message());
        optional(entry.error());
        optional(entry.was());
        out.writeIndex(NULL); // a decision table's row
        optional(entry.reason());
        out.writeIndex(entry.counted() ? NULL : PRESENT);
        if (!entry.counted()) {
            out.writeBoolean(false);
        }
    }

    private void optional(String text) throws IOException {
        out.writeIndex(text == null ? NULL : PRESENT);
        if (text != null) {
            out.writeString(text);
        }
    }

    private static Schema withoutResult(Schema schema) {
        var fields = schema.getFields().stream()
                .filter(field -> !field.name().equals("_quality"))
                .map(field -> new Schema.Field(field, field.schema()));
        return Schema.createRecord(schema.getName(), null, schema.getNamespace(), false, fields.toList());
    }

    private static void useJavaStrings(Schema schema) {
        switch (schema.getType()) {
            case STRING -> GenericData.setStringType(schema, GenericData.StringType.String);
            case RECORD -> schema.getFields().forEach(field -> useJavaStrings(field.schema()));
            case UNION -> schema.getTypes().forEach(AvroFormat::useJavaStrings);
            case ARRAY -> useJavaStrings(schema.getElementType());
            default -> {}
        }
    }
}
