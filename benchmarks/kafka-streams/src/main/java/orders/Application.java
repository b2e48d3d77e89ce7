package orders;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/** Orders in, annotated orders out, exactly once. Its one argument is a properties file. */
public final class Application {
    public static void main(String[] arguments) throws IOException {
        var settings = new Properties();
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_TYPE_CONFIG), "lz4");
        settings.put(StreamsConfig.producerPrefix(ProducerConfig.BATCH_SIZE_CONFIG), 256 * 1024);
        try (var file = Files.newBufferedReader(Path.of(arguments[0]))) {
            settings.load(file);
        }

        var ruleset = new Label(settings.getProperty("ruleset"));
        var version = new Label(settings.getProperty("version"));
        Format format = settings.getProperty("format").equals("avro")
                ? new AvroFormat(settings, ruleset, version)
                : new JsonFormat(ruleset, version);
        var rules = RuleSettings.load();
        Expression.Source expressions =
                settings.getProperty("rules").equals("jexl") ? new JexlRules(rules.constants()) : new JavaRules();

        var builder = new StreamsBuilder();
        builder.stream(settings.getProperty("input"), Consumed.with(Serdes.ByteArray(), format))
                .processValues(() -> new Checking(new Rules(rules, expressions), settings))
                .to(settings.getProperty("output"), Produced.with(Serdes.ByteArray(), format));
        var streams = new KafkaStreams(builder.build(), settings);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    /** Runs the rules, and adds the headers that rulestream adds. */
    private static final class Checking extends ContextualFixedKeyProcessor<byte[], Order, Order> {
        private final Rules rules;
        private final byte[] pipeline;
        private final byte[] version;

        Checking(Rules rules, Properties settings) {
            this.rules = rules;
            pipeline = settings.getProperty("pipeline").getBytes(UTF_8);
            version = settings.getProperty("version").getBytes(UTF_8);
        }

        @Override
        public void process(FixedKeyRecord<byte[], Order> record) {
            rules.run(record.value());
            var source = context().recordMetadata().orElseThrow();
            record.headers()
                    .add("rulestream.pipeline", pipeline)
                    .add("rulestream.status", record.value().status.label.avro().getBytes())
                    .add("rulestream.version", version)
                    .add("rulestream.source", (source.topic() + "/" + source.partition() + "/" + source.offset()).getBytes(UTF_8));
            context().forward(record);
        }
    }
}
