package stormcql.api;

import java.nio.file.Paths;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.SubmitOptions;
import stormcql.app.Conversation;
import stormcql.app.Descriptor;
import stormcql.app.JarLayout;
import stormcql.common.Failure;
import stormcql.submit.Application;
import stormcql.submit.Submission;

/**
 * A whole script, with its own sources and sinks, as a topology that your code submits.
 *
 * <pre>{@code
 * CqlApplication app = CqlApplication.compile(CqlScript.fromResource("orders.sql"));
 * StormSubmitter.submitTopology(app.name(), app.config(), app.topology(), app.submitOptions());
 * }</pre>
 *
 * <p>A {@code LocalCluster} takes the first three alone.
 */
public final class CqlApplication {
    private final String descriptor;
    private final String name;

    private CqlApplication(CqlScript script, String name) {
        try (Conversation conversation = new Conversation()) {
            descriptor = conversation.compile("compile", script.toJson()).get("descriptor").getAsString();
        }
        Submission submission = new Submission(Application.carrying(descriptor), name);
        checkFiles(submission.application.descriptor.added);
        this.name = submission.name;
    }

    /**
     * Compiles a script, and logs its warnings. The application is named by the script's SUBMIT APPLICATION, or else
     * after its file.
     *
     * @param script the script
     * @return the application
     * @throws CqlException if the script or a setting is refused
     */
    public static CqlApplication compile(CqlScript script) {
        return refusing(() -> new CqlApplication(script, null));
    }

    /**
     * Compiles a script under another name, and logs its warnings.
     *
     * @param name the application's name
     * @param script the script
     * @return the application
     * @throws CqlException if the name, the script or a setting is refused
     */
    public static CqlApplication compile(String name, CqlScript script) {
        Objects.requireNonNull(name, "name");
        return refusing(() -> new CqlApplication(script, name));
    }

    /** Storm ships only the user's jar, which is already built. */
    private static void checkFiles(Descriptor.Added added) {
        if (added == null || added.files == null) {
            return;
        }
        for (String file : added.files) {
            String place = "resources/" + JarLayout.FOLDER + "/" + JarLayout.FILES + "/" + Paths.get(file).getFileName();
            if (CqlApplication.class.getResource("/" + place) == null) {
                throw new Failure("ADD FILE cannot add " + file + " to a jar that is already built; "
                        + "have your build put it in the jar as " + place);
            }
        }
    }

    /**
     * Gives the name to submit it under. Its checkpoints and Kafka consumer groups go by this name, whatever the
     * topology is called.
     *
     * @return the name
     */
    public String name() {
        return name;
    }

    /**
     * Builds the topology, which only runs with a {@link #config}.
     *
     * @return a new topology
     */
    public StormTopology topology() {
        return refusing(() -> submission().topology);
    }

    /**
     * Builds the configuration for one submission; call it again for the next. You may add to it, but what is in it has
     * to stay, so give Storm's {@code topology.} keys to {@link CqlScript#set}, which checks them.
     *
     * @return a new configuration, which holds no value of a <code>${env:NAME}</code>
     * @throws CqlException if the script needs an environment variable that is not set
     */
    public Config config() {
        Config config = new Config();
        config.putAll(refusing(() -> submission().usersConf()));
        return config;
    }

    /**
     * Gives the options that carry this process's values of the script's <code>${env:NAME}</code>, and its
     * configuration of the S3 or HDFS that the script uses, to a cluster as credentials. Without them, the tasks of
     * such a script do not start.
     *
     * @return new options
     * @throws CqlException if the script needs an environment variable that is not set
     */
    public SubmitOptions submitOptions() {
        return refusing(() -> submission().options());
    }

    private Submission submission() {
        return new Submission(Application.carrying(descriptor), name);
    }

    private static <T> T refusing(Supplier<T> work) {
        try {
            return work.get();
        } catch (Failure failure) {
            throw new CqlException(failure);
        }
    }
}
