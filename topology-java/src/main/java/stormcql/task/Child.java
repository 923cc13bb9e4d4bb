package stormcql.task;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.storm.Config;
import org.apache.storm.multilang.NoOutputException;
import org.apache.storm.task.TopologyContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import stormcql.app.Environment;
import stormcql.app.JarLayout;
import stormcql.app.Scratch;
import stormcql.app.WorkerBinary;
import stormcql.common.Failure;
import stormcql.common.Json;
import stormcql.common.Keys;
import stormcql.common.LogText;
import stormcql.local.LocalRun;
import stormcql.user.Guest;

/** One task's worker process: how it is started, what it reports, and what its end means. */
public final class Child {
    /** The key under which the serializer, which Storm makes by reflection, finds this object. */
    public static final String CONF_KEY = "stormcql.child";
    /** A supervisor signals the JVM and its children together, so a child may end first. */
    private static final long SHUTDOWN_GRACE_MILLIS = 500;
    private static final CountDownLatch JVM_STOPPING = new CountDownLatch(1);

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(JVM_STOPPING::countDown));
    }

    public final TaskMetrics metrics;
    /** Null unless the task runs a user's spout or bolt. */
    Guest guest;
    private final Map<String, Object> conf;
    private final TopologyContext context;
    private final Map<String, String> env;
    private final Consumer<Throwable> errors;
    private final Logger log;
    /** Null unless this JVM is the command's own local mode. */
    private final LocalRun local;
    private final Restarts restarts;
    /** Holds the descriptor if the topology carries it, and else is null. */
    private final Scratch scratch;
    /** What the current process said as it failed, and whether another may take its place. */
    private String lastError;
    private boolean mayRestart = true;
    /** Storm starts the first process, and ends it. Any later one is ours. */
    private Process replacement;
    private Runnable stopShell;
    private volatile boolean stopped;

    Child(Map<String, Object> stormConf, TopologyContext context, Map<String, String> credentials,
            Consumer<Throwable> errors) {
        this.conf = new HashMap<>(stormConf);
        if (!conf.containsKey(Keys.RUN)) {
            throw new Failure("this topology was submitted without the config() of its CqlApplication");
        }
        this.context = context;
        this.errors = errors;
        this.log = LoggerFactory.getLogger("stormcql." + context.getThisComponentId());
        this.local = LocalRun.find(conf.get(Keys.RUN));
        this.restarts = new Restarts(context, log);
        this.metrics = new TaskMetrics(context, restarts, local == null);
        if (local == null) {
            File unpacked = new File(context.getCodeDir(), JarLayout.FOLDER);
            conf.put(Keys.DESCRIPTOR, new File(unpacked, JarLayout.DESCRIPTOR).getAbsolutePath());
            conf.put(Keys.FILES, new File(unpacked, JarLayout.FILES).getAbsolutePath());
        }
        this.scratch = conf.containsKey(Keys.CARRIER) ? CarriedDescriptor.unpack((String) conf.get(Keys.CARRIER), context) : null;
        if (scratch != null) {
            conf.put(Keys.DESCRIPTOR, scratch.folder.resolve(JarLayout.DESCRIPTOR).toAbsolutePath().toString());
        }
        if (LocalRun.isUsersOwn(conf)) {
            conf.put(Keys.ENV_IS_SHARED, true);
        }
        this.env = local == null ? Environment.ofTask(conf, credentials) : local.env;
    }

    String[] command() {
        List<String> command = new ArrayList<>(local == null ? WorkerBinary.install(conf.get(Keys.VERSION))
                : Arrays.asList((String) conf.get(Keys.WORKER)));
        // The application and the task are only for `ps` to show.
        String task = context.getThisComponentId() + "[" + context.getThisTaskIndex() + "]";
        command.addAll(Arrays.asList("worker", "--", (String) conf.get(Keys.NAME), task));
        return command.toArray(new String[0]);
    }

    /** The configuration for this task's ShellBolt or ShellSpout alone. */
    Map<String, Object> shellConf() {
        Map<String, Object> shellConf = new HashMap<>(conf);
        shellConf.put(Config.TOPOLOGY_MULTILANG_SERIALIZER, RestartingSerializer.class.getName());
        shellConf.put(CONF_KEY, this);
        return shellConf;
    }

    public JsonObject handshake() {
        Map<String, Object> workerConf = new HashMap<>(conf);
        workerConf.put(Keys.ENV, env);
        workerConf.put(Keys.USER, forUserCode());
        JsonObject handshake = new JsonObject();
        handshake.add("conf", Json.GSON.toJsonTree(workerConf));
        handshake.addProperty("pidDir", context.getPIDDir());
        handshake.add("context", JsonParser.parseString(context.toJSONString()));
        return handshake;
    }

    private Map<String, Object> forUserCode() {
        Map<String, Object> user = new HashMap<>();
        user.put("files", conf.get(Keys.FILES));
        user.put("java_home", System.getProperty("java.home"));
        user.put("class_path", Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !entry.isEmpty()).map(entry -> new File(entry).getAbsolutePath()).toArray());
        user.put("packaged", local == null);
        user.put("guest", guest == null ? null : guest.address());
        return user;
    }

    /** Opens the user's spout or bolt, if there is one, once the worker runs. */
    void openGuest(Map<String, Object> stormConf, Map<String, String> credentials) {
        if (guest != null) {
            guest.open(stormConf, context, credentials, errors);
        }
    }

    void renew(Map<String, String> credentials) {
        if (guest != null) {
            guest.setCredentials(credentials);
        }
    }

    synchronized void started(Runnable stopShell) {
        this.stopShell = stopShell;
        if (stopped) {
            stopShell.run();
        }
    }

    boolean isStopped() {
        return stopped;
    }

    /** Storm is shutting the task down. */
    void close() {
        stop();
        if (guest != null) {
            guest.awaitClose();
        }
        Wakeups.forget(conf);
        if (scratch != null) {
            scratch.close();
        }
    }

    private synchronized void stop() {
        if (!stopped) {
            stopped = true;
            if (stopShell != null) {
                stopShell.run();
            }
            if (replacement != null) {
                replacement.destroy();
            }
        }
    }

    public void log(int level, String message) {
        String line = LogText.literal("task " + context.getThisTaskId() + ": " + message);
        switch (level) {
            case 0: log.trace(line); break;
            case 1: log.debug(line); break;
            case 3: log.warn(line); break;
            case 4: log.error(line); break;
            default: log.info(line); break;
        }
    }

    /** The worker says why it is about to end. */
    public void error(String message, boolean restart) {
        lastError = message;
        mayRestart = restart;
        report(message);
    }

    /** Storm takes only five errors in ten seconds, and the one that ends the JVM has to be among them. */
    private void report(String reason) {
        if (!restarts.isRepeat(reason)) {
            errors.accept(new Failure(reason));
        }
    }

    /**
     * The worker's output has ended. Gives the process that takes its place, or null if the task
     * stops. If restarts cannot help, this throws, and Storm restarts the JVM with all its tasks.
     */
    Process ended(Number pid) throws NoOutputException {
        // The supervisor kills what these files name, and the number may go to another process.
        if (pid != null && !new File(context.getPIDDir(), pid.toString()).delete()) {
            log.debug("process {} left no file", pid);
        }
        if (stopped || (local == null && lastError == null && jvmIsStopping(SHUTDOWN_GRACE_MILLIS))) {
            stop();
            return null;
        }
        String reason = lastError != null ? lastError
                : "the worker process of " + context.getThisComponentId() + " ended unexpectedly and gave no "
                        + "reason, as when it is killed by a signal or for lack of memory";
        if (local != null) {
            // Local mode's JVM serves other applications too, so only the task stops.
            local.taskFailed(reason);
            stop();
            return null;
        }
        if (lastError == null) {
            report(reason);
        }
        restarts.died(reason);
        // Storm lets a user's spout or bolt be opened only once in a JVM. And without checkpoints, a new source would
        // add its rows to totals that have them already, and a new query would count only those that are still to come.
        if (guest != null || !mayRestart || Boolean.TRUE.equals(conf.get(Keys.RESTARTS_TOGETHER))) {
            return giveUp(reason);
        }
        if (restarts.isHopeless()) {
            return giveUp("its process keeps dying: " + reason);
        }
        if (jvmIsStopping(restarts.delayMillis())) {
            stop();
        }
        return startAgain();
    }

    /** Storm ends the JVM at an exception. Where that JVM is the user's own, only the task stops. */
    private Process giveUp(String reason) throws NoOutputException {
        if (!LocalRun.isUsersOwn(conf)) {
            throw new NoOutputException(reason + "\n");
        }
        log(4, "it has stopped for good: " + reason);
        stop();
        return null;
    }

    private synchronized Process startAgain() throws NoOutputException {
        if (stopped) {
            return null;
        }
        try {
            replacement = new ProcessBuilder(command()).start();
        } catch (IOException error) {
            return giveUp("cannot start the worker process again: " + error.getMessage());
        }
        log(3, "its process has ended, and is started again");
        lastError = null;
        restarts.restarted();
        metrics.forgetProcess();
        logStderr(replacement);
        return replacement;
    }

    private void logStderr(Process process) {
        Thread reader = new Thread(() -> {
            try (BufferedReader lines =
                    new BufferedReader(new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
                for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                    log(3, line);
                }
            } catch (IOException closed) {
                log.debug("the worker's stderr is closed", closed);
            }
        }, "stormcql-stderr");
        reader.setDaemon(true);
        reader.start();
    }

    private static boolean jvmIsStopping(long withinMillis) {
        try {
            return JVM_STOPPING.await(withinMillis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException shuttingDown) {
            Thread.currentThread().interrupt();
            return true;
        }
    }
}
