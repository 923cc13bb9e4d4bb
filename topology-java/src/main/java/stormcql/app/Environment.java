package stormcql.app;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.storm.Config;
import org.apache.storm.generated.Credentials;
import org.apache.storm.generated.SubmitOptions;
import org.apache.storm.generated.TopologyInitialStatus;
import org.slf4j.LoggerFactory;
import stormcql.common.Failure;
import stormcql.common.Keys;
import stormcql.common.StormVersion;

/** Carries the values of {@code ${env:NAME}} references as Storm credentials, which Storm never shows. */
public final class Environment {
    private static final String PREFIX = Keys.ENV + ".";
    private static final Pattern REFERENCE = Pattern.compile("\\$\\{env:([^:}]+)(?::-([^}]*))?}");

    private Environment() {}

    /** The variables of a descriptor and of the settings that override it, and whether each must be set. */
    public static Map<String, Boolean> references(Map<String, Boolean> compiled, Collection<?> overrides) {
        Map<String, Boolean> required = new TreeMap<>(compiled);
        for (Object value : overrides) {
            for (Matcher reference = REFERENCE.matcher(value.toString()); reference.find();) {
                required.merge(reference.group(1), reference.group(2) == null, Boolean::logicalOr);
            }
        }
        return required;
    }

    /** This process's values of the variables. */
    public static Map<String, String> values(Map<String, Boolean> references) {
        Map<String, String> values = new HashMap<>();
        TreeSet<String> missing = new TreeSet<>();
        references.forEach((name, mustBeSet) -> {
            if (System.getenv(name) != null) {
                values.put(name, System.getenv(name));
            } else if (mustBeSet) {
                missing.add(name);
            }
        });
        if (!missing.isEmpty()) {
            throw new Failure("02000", "the application needs environment variables that are not set: "
                    + String.join(", ", missing), null);
        }
        return values;
    }

    /** The options that carry the values to a cluster. Their names go into the configuration, so that a loss shows. */
    public static SubmitOptions send(Map<String, String> values, Map<String, Object> conf, TopologyInitialStatus status) {
        conf.put(Keys.ENV_NAMES, new ArrayList<>(values.keySet()));
        SubmitOptions options = new SubmitOptions(status);
        options.set_creds(new Credentials(toCredentials(values)));
        return options;
    }

    /** Lets tasks in this JVM read the values for themselves. Any local user can read local mode's ZooKeeper. */
    public static void share(Map<String, String> values, Map<String, Object> conf) {
        conf.put(Keys.ENV_NAMES, new ArrayList<>(values.keySet()));
        conf.put(Keys.ENV_IS_SHARED, true);
    }

    /** For a setting that only the submitter reads. */
    public static String fill(String text) {
        StringBuffer filled = new StringBuffer();
        Matcher reference = REFERENCE.matcher(text);
        while (reference.find()) {
            String value = System.getenv(reference.group(1));
            // As in a shell, and in the worker, the default also stands in for an empty value.
            if (reference.group(2) != null && (value == null || value.isEmpty())) {
                value = reference.group(2);
            }
            if (value == null) {
                throw new Failure("02000", "the environment variable " + reference.group(1) + " is not set", null);
            }
            reference.appendReplacement(filled, Matcher.quoteReplacement(value));
        }
        return reference.appendTail(filled).toString();
    }

    /** The values that a task's application was submitted with. */
    public static Map<String, String> ofTask(Map<String, Object> conf, Map<String, String> credentials) {
        TreeSet<String> names = new TreeSet<>();
        ((Collection<?>) conf.getOrDefault(Keys.ENV_NAMES, Collections.emptyList())).forEach(name -> names.add((String) name));
        Map<String, String> values = fromCredentials(credentials);
        if (conf.containsKey(Keys.ENV_IS_SHARED)) {
            names.forEach(name -> values.put(name, System.getenv(name)));
        } else if (StormVersion.isOne() && !names.isEmpty()) {
            try (StoredCredentials stored = new StoredCredentials(conf)) {
                values.putAll(fromCredentials(stored.addToCopy(toCredentials(values))));
            } catch (Exception error) {
                LoggerFactory.getLogger("stormcql").warn("cannot use the copy of the ${env:...} values in ZooKeeper, "
                        + "which guards them against `storm upload-credentials`: " + Failure.rootMessage(error));
            }
        }
        // Going on would put a variable's default in the place of its value.
        names.removeAll(values.keySet());
        if (!names.isEmpty()) {
            throw new Failure("the values of " + String.join(", ", names) + " are no longer among the credentials. "
                    + "Submit the application again, or run: storm upload-credentials " + conf.get(Config.TOPOLOGY_NAME)
                    + " -f FILE, with a line " + PREFIX + "NAME=VALUE for each");
        }
        return values;
    }

    private static Map<String, String> toCredentials(Map<String, String> values) {
        Map<String, String> credentials = new HashMap<>();
        values.forEach((name, value) -> credentials.put(PREFIX + name, value));
        return credentials;
    }

    public static Map<String, String> fromCredentials(Map<String, String> credentials) {
        Map<String, String> env = new HashMap<>();
        if (credentials != null) {
            credentials.forEach((key, value) -> {
                if (key.startsWith(PREFIX)) {
                    env.put(key.substring(PREFIX.length()), value);
                }
            });
        }
        return env;
    }
}
