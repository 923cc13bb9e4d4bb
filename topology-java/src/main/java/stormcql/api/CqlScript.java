package stormcql.api;

import com.google.gson.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import stormcql.app.Conversation;
import stormcql.app.Settings;
import stormcql.common.Failure;

/**
 * A script in either dialect, with its settings and parameters. It never changes: {@link #set} and {@link #param} give
 * a new one.
 *
 * <pre>{@code
 * CqlScript script = CqlScript.fromResource("orders.sql").param("least", "10");
 * }</pre>
 */
public final class CqlScript {
    private final String file;
    /** Null if the program is to read the file. */
    private final String text;
    private final Map<String, String> settings;
    private final Map<String, String> parameters;

    private CqlScript(String file, String text, Map<String, String> settings, Map<String, String> parameters) {
        this.file = file;
        this.text = text;
        this.settings = settings;
        this.parameters = parameters;
    }

    private CqlScript(String file, String text) {
        this(file, text, Collections.emptyMap(), Collections.emptyMap());
    }

    /**
     * Takes a script's text.
     *
     * @param text the statements
     * @return a script that messages call {@code script}
     */
    public static CqlScript of(String text) {
        return new CqlScript("script", Objects.requireNonNull(text, "text"));
    }

    /**
     * Names a script's file, which is read when the script is compiled. Its INCLUDEs start at its folder.
     *
     * @param file the script, or a compiled descriptor
     * @return the script
     */
    public static CqlScript fromFile(Path file) {
        String path = file.toString();
        // To the program, a dash is its standard input.
        return new CqlScript(path.equals("-") ? "./-" : path, null);
    }

    /**
     * Reads a script from the class path. Its INCLUDEs start at the current folder.
     *
     * @param name its path from the top of the class path, such as {@code queries/orders.sql}
     * @return the script
     * @throws CqlException if there is no such resource, or it is not UTF-8
     */
    public static CqlScript fromResource(String name) {
        return new CqlScript(name.substring(name.lastIndexOf('/') + 1), readResource(name));
    }

    private static String readResource(String name) {
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        ClassLoader loader = context != null ? context : CqlScript.class.getClassLoader();
        try (InputStream input = loader.getResourceAsStream(name.replaceFirst("^/", ""))) {
            if (input == null) {
                throw new CqlException(new Failure("there is no " + name + " on the class path"));
            }
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            byte[] buffer = new byte[8192];
            for (int length = input.read(buffer); length >= 0; length = input.read(buffer)) {
                bytes.write(buffer, 0, length);
            }
            String text = StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes.toByteArray())).toString();
            return text.replaceFirst("^\uFEFF", "");
        } catch (CharacterCodingException malformed) {
            throw new CqlException(new Failure(name + " is not UTF-8 text; save the file as UTF-8"));
        } catch (IOException error) {
            throw new CqlException(new Failure(null, "cannot read " + name + ": " + error.getMessage(), error));
        }
    }

    /**
     * Overrides a setting, whatever the script's SET says, as {@code --set} does.
     *
     * @param key such as {@code stormcql.checkpoint.uri}
     * @param value its text
     * @return the script with that setting
     */
    public CqlScript set(String key, String value) {
        return new CqlScript(file, text, with(settings, Settings.normalKey(key), value), parameters);
    }

    /**
     * Gives a value to the script's <code>${param:NAME}</code>, as {@code --param} does.
     *
     * @param name the parameter
     * @param value its text
     * @return the script with that value
     */
    public CqlScript param(String name, String value) {
        return new CqlScript(file, text, settings, with(parameters, name, value));
    }

    private static Map<String, String> with(Map<String, String> map, String key, String value) {
        Map<String, String> copy = new TreeMap<>(map);
        copy.put(key, Objects.requireNonNull(value, key));
        return copy;
    }

    JsonObject toJson() {
        return Conversation.object("file", file, "text", text, "settings", settings, "parameters", parameters);
    }
}
