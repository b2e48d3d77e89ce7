package orders;

import java.io.IOException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serializer;

/** Reads orders, and writes them with their results. For one thread. */
abstract class Format implements Serde<Order> {
    abstract Object read(byte[] data) throws IOException;

    abstract byte[] write(Order order) throws IOException;

    @Override
    public Deserializer<Order> deserializer() {
        return (topic, data) -> {
            try {
                return new Order(read(data));
            } catch (IOException error) {
                throw new SerializationException(error);
            }
        };
    }

    @Override
    public Serializer<Order> serializer() {
        return (topic, order) -> {
            try {
                return write(order);
            } catch (IOException error) {
                throw new SerializationException(error);
            }
        };
    }
}
