package orders;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.io.SerializedString;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonSerializable;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.jsontype.TypeSerializer;
import java.io.IOException;
import java.util.Map;

/** Jackson, with exact decimals. Results are streamed, from names that were encoded once. */
final class JsonFormat extends Format {
    private static final ObjectMapper MAPPER = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .enable(StreamReadFeature.USE_FAST_BIG_NUMBER_PARSER)
            .build();
    private static final ObjectReader READER = MAPPER.readerFor(Object.class);
    private static final ObjectWriter WRITER = MAPPER.writerFor(Map.class);
    private static final SerializedString RULE = new SerializedString("rule"), PATH = new SerializedString("path"),
            STATUS = new SerializedString("status"), RULESET = new SerializedString("ruleset"),
            VERSION = new SerializedString("version");

    private final Label ruleset, version;

    JsonFormat(Label ruleset, Label version) {
        this.ruleset = ruleset;
        this.version = version;
    }

    static String spell(Object value) {
        try {
            return MAPPER.writeValueAsString(value);
        } catch (IOException error) {
            throw new IllegalArgumentException(error);
        }
    }

    @Override
    Object read(byte[] data) throws IOException {
        return READER.readValue(data);
    }

    @Override
    byte[] write(Order order) throws IOException {
        Order.put(order.fields, "_quality", new Result(order));
        return WRITER.writeValueAsBytes(order.fields);
    }

    private final class Result implements JsonSerializable {
        private final Order order;

        Result(Order order) {
            this.order = order;
        }

        @Override
        public void serialize(JsonGenerator out, SerializerProvider provider) throws IOException {
            out.writeStartObject();
            label(out, STATUS, order.status.label);
            label(out, RULESET, ruleset);
            label(out, VERSION, version);
            out.writeArrayFieldStart("results");
            for (Order.Entry entry : order.results) {
                out.writeStartObject();
                label(out, RULE, entry.rule());
                label(out, PATH, entry.path());
                label(out, STATUS, entry.status().label);
                optional(out, "message", entry.message());
                optional(out, "error", entry.error());
                optional(out, "was", entry.was());
                optional(out, "reason", entry.reason());
                if (!entry.counted()) {
                    out.writeBooleanField("counted", false);
                }
                out.writeEndObject();
            }
            out.writeEndArray();
            out.writeEndObject();
        }

        @Override
        public void serializeWithType(JsonGenerator out, SerializerProvider provider, TypeSerializer type) throws IOException {
            serialize(out, provider);
        }
    }

    private static void label(JsonGenerator out, SerializedString name, Label value) throws IOException {
        out.writeFieldName(name);
        out.writeString(value.json());
    }

    private static void optional(JsonGenerator out, String name, String value) throws IOException {
        if (value != null) {
            out.writeStringField(name, value);
        }
    }
}
