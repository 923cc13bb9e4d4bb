package stormcql.app;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import org.slf4j.LoggerFactory;
import stormcql.common.Failure;
import stormcql.common.Json;
import stormcql.common.LogText;

/**
 * A {@code stormcql library} process, which compiles and tests. Requests are JSON on its stdin, since Java would garble
 * arguments that the locale cannot spell. It ends when its stdin does, so it cannot outlive this JVM.
 */
public final class Conversation implements AutoCloseable {
    private static final int PATIENCE_SECONDS = 10;

    private final Process process;
    private final BufferedReader answers;

    public Conversation() {
        try {
            process = WorkerBinary.shared().process("library").redirectError(ProcessBuilder.Redirect.INHERIT).start();
        } catch (IOException error) {
            throw new Failure(null, "cannot run stormcql: " + error.getMessage(), error);
        }
        answers = new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8));
    }

    /** A JSON object, from each key and then its value. */
    public static JsonObject object(Object... keysAndValues) {
        JsonObject object = new JsonObject();
        for (int at = 0; at < keysAndValues.length; at += 2) {
            object.add((String) keysAndValues[at], Json.GSON.toJsonTree(keysAndValues[at + 1]));
        }
        return object;
    }

    /** Gives the answer, or throws the refusal as a {@link Failure}. */
    public synchronized JsonElement ask(String request, Object body) {
        String line;
        try {
            process.getOutputStream().write((object(request, body) + "\n").getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().flush();
            line = answers.readLine();
        } catch (IOException gone) {
            line = null;
        }
        if (line == null) {
            close();
            throw new Failure("the stormcql process has ended" + (process.isAlive() ? "" : ", with the status " + process.exitValue()));
        }
        JsonObject answer = JsonParser.parseString(line).getAsJsonObject();
        if (answer.has("error")) {
            throw new Failure(Json.GSON.fromJson(answer.get("code"), String.class), answer.get("error").getAsString(), null);
        }
        return answer.get("ok");
    }

    /** Asks for a script to be compiled, and logs its warnings. */
    public JsonObject compile(String request, JsonObject script) {
        JsonObject compiled = ask(request, script).getAsJsonObject();
        compiled.getAsJsonArray("warnings").forEach(
                warning -> LoggerFactory.getLogger("stormcql").warn(LogText.literal(warning.getAsString())));
        return compiled;
    }

    /**
     * Has tests run in local mode, on this JVM's Java and class path. That takes another JVM: Storm ends the one that it
     * runs in when a task fails.
     */
    public void useStorm() {
        if (Conversation.class.getResource("/org/apache/storm/LocalCluster.class") == null) {
            throw new Failure("local mode needs Storm's server on the class path: add org.apache.storm:storm-server "
                    + "(storm-core for Storm 1) to the tests' dependencies");
        }
        String[] classPath = System.getProperty("java.class.path").split(File.pathSeparator);
        ask("use_storm", object("java_home", System.getProperty("java.home"), "class_path", Arrays.asList(classPath)));
    }

    public boolean isOpen() {
        return process.isAlive();
    }

    /** Returns once the process has ended, with all that it started. */
    @Override
    public void close() {
        // A test that timed out is interrupted, and must leave nothing behind either.
        boolean interrupted = Thread.interrupted();
        try {
            closeQuietly(process.getOutputStream());
            if (!process.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
                process.destroyForcibly().waitFor();
            }
        } catch (InterruptedException again) {
            interrupted = true;
            process.destroyForcibly();
        }
        closeQuietly(process.getInputStream());
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private static void closeQuietly(Closeable pipe) {
        try {
            pipe.close();
        } catch (IOException otherEndGone) {
            // Nothing more was to pass through it.
        }
    }
}
