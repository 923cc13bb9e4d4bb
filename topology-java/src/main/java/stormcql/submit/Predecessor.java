package stormcql.submit;

import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.Reader;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.TopologyInitialStatus;
import org.apache.storm.generated.TopologySummary;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.Utils;
import stormcql.app.Environment;
import stormcql.app.StoreVariables;
import stormcql.app.Settings;
import stormcql.app.StoredCredentials;
import stormcql.common.Failure;
import stormcql.common.Json;
import stormcql.common.Keys;
import stormcql.nimbus.Cluster;
import stormcql.nimbus.StormOptions;

/**
 * A copy of the application that {@code --force} is about to kill, taken from the cluster, so that it can be put back.
 * It may be of any release. It comes back as the same run, and so from its own last checkpoint.
 */
final class Predecessor {
    /** Where every release's jar has its descriptor. */
    private static final String DESCRIPTOR = "resources/stormcql/descriptor.json";

    /** What would differ if it were put back, or null. */
    String caveat;
    private final TopologySummary summary;
    private final StormTopology topology;
    private final Map<String, Object> conf;
    private final Path jar;
    private final List<String> dependencies = new ArrayList<>();
    private final Map<String, String> env;

    Predecessor(Cluster cluster, TopologySummary summary, Path folder) throws IOException, TException {
        this.summary = summary;
        this.topology = cluster.nimbus.getUserTopology(summary.get_id());
        Map<String, Object> nimbusConf = Json.map(cluster.nimbus.getNimbusConf());
        Map<String, Object> stored = storedConf(cluster.nimbus, summary.get_id());
        this.conf = asSubmitted(stored, nimbusConf);
        this.jar = download(cluster.nimbus, summary.get_id() + "-stormjar.jar", folder.resolve("application.jar"));
        // What `storm jar --jars` uploaded goes with the topology.
        List<String> blobs = new ArrayList<>();
        Stream.of(topology.get_dependency_jars(), topology.get_dependency_artifacts())
                .filter(Objects::nonNull).forEach(blobs::addAll);
        for (String key : blobs) {
            dependencies.add(download(cluster.nimbus, key, folder.resolve(dependencies.size() + ".jar")).toString());
        }
        nimbusConf.putAll(stored);
        this.env = environment(nimbusConf);
    }

    /** From the owner's blob, since newer Nimbuses mask passwords and ZooKeeper's key in {@code getTopologyConf}. */
    private static Map<String, Object> storedConf(Nimbus.Iface nimbus, String id) throws IOException, TException {
        ByteArrayOutputStream blob = new ByteArrayOutputStream();
        download(nimbus, id + "-stormconf.ser", blob);
        return Json.map(new String(Utils.gunzip(blob.toByteArray()), StandardCharsets.UTF_8));
    }

    /** Nimbus keeps a configuration merged with its own, and in forms that it does not accept. */
    private Map<String, Object> asSubmitted(Map<String, Object> stored, Map<String, Object> nimbusConf) {
        Map<String, Object> own = new HashMap<>(stored);
        own.entrySet().removeIf(entry -> isForClient(entry.getKey()) || (!entry.getKey().startsWith(Settings.STORM_PREFIX)
                && Objects.equals(entry.getValue(), nimbusConf.get(entry.getKey()))));
        own.computeIfPresent(Config.TOPOLOGY_KRYO_REGISTER, (key, serializers) -> {
            List<Object> registrations = new ArrayList<>();
            ((Map<?, ?>) serializers).forEach((type, serializer) ->
                    registrations.add(serializer == null ? type : Collections.singletonMap(type, serializer)));
            return registrations;
        });
        // A rebalance does not show in the configuration.
        if (summary.get_num_workers() > 0) {
            own.put(Config.TOPOLOGY_WORKERS, summary.get_num_workers());
        }
        return own;
    }

    /** Whether a key says how to reach Nimbus, which is for this command to say. */
    private static boolean isForClient(String key) {
        return Stream.of("nimbus.", "storm.nimbus.", "storm.thrift.", "java.security.", "client.", Config.STORM_DO_AS_USER)
                .anyMatch(key::startsWith);
    }

    private static Path download(Nimbus.Iface nimbus, String key, Path file) throws IOException, TException {
        try (OutputStream output = Files.newOutputStream(file)) {
            download(nimbus, key, output);
        }
        return file;
    }

    private static void download(Nimbus.Iface nimbus, String key, OutputStream output) throws IOException, TException {
        String session = nimbus.beginBlobDownload(key).get_session();
        for (ByteBuffer chunk = nimbus.downloadBlobChunk(session); chunk.hasRemaining();
                chunk = nimbus.downloadBlobChunk(session)) {
            Channels.newChannel(output).write(chunk);
        }
    }

    /** The values that it runs with, which need not be those of this command. */
    private Map<String, String> environment(Map<String, Object> running) throws IOException {
        Map<?, ?> overrides = (Map<?, ?>) running.getOrDefault(Keys.SETTINGS, Collections.emptyMap());
        Map<String, Boolean> references = Environment.references(compiledReferences(), overrides.values());
        List<?> sent = (List<?>) running.getOrDefault(Keys.ENV_NAMES, Collections.emptyList());
        if (references.isEmpty() && sent.isEmpty()) {
            return Collections.emptyMap();
        }
        try (StoredCredentials stored = new StoredCredentials(running)) {
            return Environment.fromCredentials(stored.read());
        } catch (Exception error) {
            Set<String> names = new TreeSet<>(references.keySet());
            sent.forEach(name -> names.add((String) name));
            caveat = "with this command's values of " + String.join(", ", names)
                    + ", since its own cannot be read (" + Failure.rootMessage(error) + ")";
            Map<String, String> values = Environment.values(references);
            values.putAll(StoreVariables.again(names));
            return values;
        }
    }

    private Map<String, Boolean> compiledReferences() throws IOException {
        Map<String, Boolean> references = new HashMap<>();
        try (ZipFile zip = new ZipFile(jar.toFile())) {
            ZipEntry descriptor = zip.getEntry(DESCRIPTOR);
            if (descriptor != null) {
                Reader json = new InputStreamReader(zip.getInputStream(descriptor), StandardCharsets.UTF_8);
                JsonParser.parseReader(json).getAsJsonObject().getAsJsonObject("env").entrySet()
                        .forEach(entry -> references.put(entry.getKey(), entry.getValue().getAsBoolean()));
            }
        }
        return references;
    }

    /** Submits it again. Storm's client takes the jars and its options from this JVM's properties. */
    void submit() throws IOException, TException {
        StormOptions.removeIf(key -> !isForClient(key));
        System.setProperty("storm.jar", jar.toString());
        System.setProperty("storm.dependency.jars", String.join(",", dependencies));
        System.setProperty("storm.dependency.artifacts", "{}");
        boolean paused = summary.get_status().equals("INACTIVE");
        TopologyInitialStatus status = paused ? TopologyInitialStatus.INACTIVE : TopologyInitialStatus.ACTIVE;
        StormSubmitter.submitTopology(summary.get_name(), conf, topology, Environment.send(env, conf, status));
    }
}
