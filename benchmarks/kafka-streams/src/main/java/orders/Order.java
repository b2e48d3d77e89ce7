package orders;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.avro.generic.GenericRecord;

/** A decoded record, which is a map or a generic record, and what the rules said of it. */
final class Order {
    record Entry(Label rule, Label path, Status status, String message, String error, String was, String reason, boolean counted) {}

    final Object fields;
    final List<Entry> results = new ArrayList<>(48);
    Status status = Status.PASS;

    Order(Object fields) {
        this.fields = fields;
    }

    Status note(Entry entry) {
        results.add(entry);
        if (entry.counted && entry.status.compareTo(status) > 0) {
            status = entry.status;
        }
        return entry.status;
    }

    @SuppressWarnings("unchecked")
    static <T> T get(Object holder, String name) {
        return (T) (holder instanceof Map<?, ?> map ? map.get(name) : ((GenericRecord) holder).get(name));
    }

    @SuppressWarnings("unchecked")
    static void put(Object holder, String name, Object value) {
        if (holder instanceof GenericRecord record) {
            record.put(name, value);
        } else {
            ((Map<String, Object>) holder).put(name, value);
        }
    }
}
