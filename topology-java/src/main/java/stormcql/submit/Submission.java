package stormcql.submit;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.SubmitOptions;
import org.apache.storm.generated.TopologyInitialStatus;
import org.apache.storm.generated.TopologySummary;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.Utils;
import stormcql.StatusBoard;
import stormcql.app.Descriptor;
import stormcql.app.Environment;
import stormcql.app.JarLayout;
import stormcql.app.StoreVariables;
import stormcql.common.Failure;
import stormcql.common.Json;
import stormcql.common.Keys;
import stormcql.common.StormVersion;
import stormcql.nimbus.Cluster;

/** An application on its way to a cluster. All that can be checked is, before anything is killed. */
public final class Submission {
    /** What Storm accepts both as a name and as part of the keys of its blobs and files. */
    private static final Pattern LEGAL_NAME = Pattern.compile("[A-Za-z0-9_-]([A-Za-z0-9_ -]{0,126}[A-Za-z0-9_-])?");
    /** Storm refuses a task whose memory is above this, although it counts what is off the heap too. */
    private static final String WORKER_LIMIT = Config.TOPOLOGY_WORKER_MAX_HEAP_SIZE_MB;

    public final Application application;
    public final String name;
    public final StormTopology topology;
    private final Map<String, Object> conf;

    /** Of this jar's application. */
    public Submission(String name, Map<String, String> overrides) throws IOException {
        this(new Application(Descriptor.read(JarLayout.open(JarLayout.DESCRIPTOR)), overrides), name);
        Overrides.check(application.settings.overrides);
    }

    /** Builds the topology, without a connection. A null name is the descriptor's. */
    public Submission(Application application, String name) {
        this.application = application;
        this.name = name == null ? application.descriptor.name : name;
        if (!LEGAL_NAME.matcher(this.name).matches()) {
            throw new Failure("'" + this.name + "' cannot be the name of an application on Storm: give it one of up to 128 "
                    + "ASCII letters, digits, hyphens, underscores and inner spaces");
        }
        this.topology = application.topology(this.name);
        this.conf = application.conf();
        Admission.checkTypes(conf);
        Admission.checkTypes(Utils.readCommandLineOpts());
        if (isTooSmall(conf.get(WORKER_LIMIT))) {
            throw new Failure("02002", WORKER_LIMIT + " must be at least " + (long) Math.ceil(application.largestTaskMb())
                    + ", which the largest task asks for with its stormcql.memoryMb", null);
        }
        List<String> components = new ArrayList<>();
        List<String> console = new ArrayList<>();
        for (Descriptor.Component component : application.descriptor.components) {
            components.add(component.id);
            if (component.prints()) {
                console.add(component.id);
            }
        }
        conf.put(Keys.NAME, this.name);
        conf.put(Keys.COMPONENTS, components);
        conf.put(Keys.CONSOLE, console);
    }

    private boolean isTooSmall(Object workerLimit) {
        return workerLimit instanceof Number && ((Number) workerLimit).doubleValue() < application.largestTaskMb();
    }

    private Map<String, String> environment() {
        return Environment.values(Environment.references(application.descriptor.env, application.settings.overrides.values()));
    }

    /** What goes to a cluster, whose workers do not have this process's environment. */
    private Map<String, String> credentials() {
        Map<String, String> values = environment();
        values.putAll(StoreVariables.usedBy(application.descriptor, application.settings));
        return values;
    }

    /** What a submission would do. */
    public static final class Plan {
        public boolean replaces;
        public boolean replacedIsActive;
        public List<String> warnings = new ArrayList<>();
    }

    /** Comes before {@link #submit}, and fits the submission to the cluster. */
    public Plan check(Cluster cluster, boolean force) throws TException {
        credentials();
        Cluster.Overview overview = cluster.overview();
        matchVersion(overview.version);
        TopologySummary old = cluster.find(name);
        if (old != null && !force) {
            throw new Failure("03001", "an application named '" + name + "' is already on " + overview.nimbus
                    + "; use --force to replace it, or choose another name", null);
        }
        Map<String, Object> nimbusConf = Json.map(cluster.nimbus.getNimbusConf());
        addClusterSettings(cluster.connection.conf, nimbusConf);
        Admission.checkSize(topology, application.workers(), nimbusConf);
        Admission.checkRequest(topology, conf, nimbusConf);
        Map<String, Object> all = new HashMap<>(cluster.connection.conf);
        all.putAll(conf);
        Admission.checkTypes(all);
        Admission.checkBlobs(all, cluster.nimbus);
        Admission.checkCredentialPlugins(all);

        Plan plan = new Plan();
        plan.replaces = old != null;
        plan.replacedIsActive = old != null && old.get_status().equals("ACTIVE") && old.get_num_workers() > 0;
        int free = overview.freeSlots + (old == null ? 0 : old.get_num_workers());
        String slots = "supervisors: " + overview.supervisors + ", slots: " + overview.slots;
        // With a priority, the Resource Aware Scheduler may take the slots of others.
        if (free <= 0 && !conf.containsKey(Config.TOPOLOGY_PRIORITY)) {
            throw new Failure("the cluster has no free slot (" + slots + "), so '" + name
                    + "' was not submitted. Kill an application, or add to supervisor.slots.ports");
        } else if (free < application.workers()) {
            plan.warnings.add("the application asks for " + application.workers() + " workers, but the free slots are "
                    + free + " (" + slots + ")");
        }
        return plan;
    }

    private void matchVersion(String version) {
        if (!version.matches("\\d+\\..*") || StormVersion.major(version).equals(StormVersion.major(StormVersion.OWN))) {
            return;
        }
        if (StormVersion.isOne() || StormVersion.major(version).equals("1")) {
            throw new Failure("the cluster runs Storm " + version + ", which cannot take a submission from Storm "
                    + StormVersion.OWN + ". Set STORM_HOME to the cluster's version, or STORMCQL_STORM_VERSION to have it fetched");
        }
        // Nimbus would look for workers of the client's major version, and the shim needs none in particular.
        topology.set_storm_version(version);
    }

    public void submit() throws TException {
        StormSubmitter.submitTopology(name, conf, topology, options());
    }

    public SubmitOptions options() {
        return Environment.send(credentials(), conf, TopologyInitialStatus.ACTIVE);
    }

    /** The configuration for a submission that the user's code makes, of whose Nimbus nothing is known. */
    public Map<String, Object> usersConf() {
        Map<String, Object> client = Utils.readStormConfig();
        addClusterSettings(client, client);
        options();
        return conf;
    }

    /** The configuration for a cluster in this JVM, whose Nimbus has read the same files as its client. */
    public Map<String, Object> localConf() {
        Map<String, Object> shared = Utils.readStormConfig();
        addClusterSettings(shared, shared);
        Environment.share(environment(), conf);
        return conf;
    }

    private void addClusterSettings(Map<String, Object> clientConf, Map<String, Object> nimbusConf) {
        // A topology's list of consumers replaces the cluster's, which must not be lost.
        String key = Config.TOPOLOGY_METRICS_CONSUMER_REGISTER;
        Object registered = conf.containsKey(key) ? conf.get(key) : clientConf.get(key);
        if (registered == null) {
            registered = nimbusConf.get(key);
        }
        List<Object> consumers = new ArrayList<>();
        if (registered != null) {
            consumers.addAll((List<?>) registered);
        }
        consumers.add(StatusBoard.registration());
        conf.put(key, consumers);
        if (isTooSmall(clientConf.get(WORKER_LIMIT)) || isTooSmall(nimbusConf.get(WORKER_LIMIT))) {
            conf.putIfAbsent(WORKER_LIMIT, application.largestTaskMb());
        }
    }
}
