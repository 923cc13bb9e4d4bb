import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Makes a topic with a partition for each file, and a message for each line. */
public final class FillTopic {
    private FillTopic() {}

    /** The arguments are the broker, the topic, and the files. */
    public static void main(String[] arguments) throws Exception {
        String topic = arguments[1];
        int partitions = arguments.length - 2;
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
        }
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", arguments[0], "batch.size", 1 << 18, "linger.ms", 20,
                "max.in.flight.requests.per.connection", 1);
        AtomicReference<Exception> failure = new AtomicReference<>();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (int partition = 0; partition < partitions; partition++) {
                try (BufferedReader lines = Files.newBufferedReader(Path.of(arguments[partition + 2]))) {
                    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                        producer.send(
                                new ProducerRecord<>(topic, partition, null, line),
                                (stored, error) -> failure.compareAndSet(null, error));
                    }
                }
            }
        }
        if (failure.get() != null) {
            throw failure.get();
        }
    }
}
