package stormcql.app;

import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import stormcql.common.Failure;

/** An application's settings: the descriptor's, under the overrides given at submission. */
public final class Settings {
    public static final String STORM_PREFIX = "topology.";
    private static final int MAX_SECONDS = 86_400;

    public final Map<String, String> overrides = new TreeMap<>();
    public final Map<String, String> all = new TreeMap<>();

    public Settings(Map<String, String> compiled, Map<String, String> overrides) {
        overrides.forEach((key, value) -> this.overrides.put(normalKey(key), value));
        all.putAll(compiled);
        all.putAll(this.overrides);
    }

    /** Keys ignore letter case, but Storm's own do not. */
    public static String normalKey(String key) {
        String lower = key.toLowerCase(Locale.ROOT);
        return lower.startsWith(STORM_PREFIX) ? STORM_PREFIX + key.substring(STORM_PREFIX.length()) : lower;
    }

    /** The key of a setting for one component, such as {@code stormcql.parallel.clicks}. */
    public static String keyFor(String key, String component) {
        return key + "." + component.toLowerCase(Locale.ROOT);
    }

    String checkpoints() {
        return all.getOrDefault("stormcql.checkpoint.uri", "");
    }

    public boolean hasCheckpoints() {
        return !checkpoints().isEmpty();
    }

    public boolean flag(String key) {
        String text = all.getOrDefault(key, "false").trim();
        if (!text.equalsIgnoreCase("true") && !text.equalsIgnoreCase("false")) {
            throw new Failure("02001", key + " must be true or false, not '" + text + "'", null);
        }
        return Boolean.parseBoolean(text);
    }

    public int seconds(String key, int otherwise) {
        return integer(key, otherwise, 0, MAX_SECONDS);
    }

    public int integer(String key, int otherwise, int least, int most) {
        String text = all.get(key);
        if (text == null) {
            return otherwise;
        }
        String problem = key + " must be a whole number from " + least + " to " + most + ", not '" + text + "'";
        int value;
        try {
            value = Integer.parseInt(text.trim());
        } catch (NumberFormatException notANumber) {
            throw new Failure("02001", problem, null);
        }
        if (value < least || value > most) {
            throw new Failure("02002", problem, null);
        }
        return value;
    }
}
