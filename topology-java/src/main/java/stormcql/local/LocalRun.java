package stormcql.local;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.Config;
import stormcql.common.Keys;
import stormcql.common.Requests;

/**
 * An application in the command's own local mode, as its tasks in the same JVM see it. Environment
 * values go this way, since credentials would pass through a ZooKeeper that any local user can read.
 */
public final class LocalRun {
    private static final Map<Object, LocalRun> RUNNING = new ConcurrentHashMap<>();

    public final Map<String, String> env;
    private final String run;

    private LocalRun(String run, Map<String, String> env) {
        this.run = run;
        this.env = env;
    }

    public static void register(String run, Map<String, String> env) {
        RUNNING.put(run, new LocalRun(run, env));
    }

    public static LocalRun find(Object run) {
        return RUNNING.get(run);
    }

    /** Whether a task is of an application that the library's user runs in a LocalCluster, whose JVM must not end. */
    public static boolean isUsersOwn(Map<String, Object> conf) {
        return conf.containsKey(Keys.CARRIER) && "local".equals(conf.get(Config.STORM_CLUSTER_MODE));
    }

    public void taskFailed(String reason) {
        Requests.announceFailure(run, reason);
    }
}
