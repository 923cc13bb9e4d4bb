package stormcql.embedded;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import stormcql.app.WorkerBinary;
import stormcql.common.LogText;

/** One run of {@code stormcql bolt}. It ends by itself when this JVM does, since its stdin closes. */
final class QueryProcess {
    private final Process process;
    private final DataInputStream input;
    private final DataOutputStream output;
    private final String task;
    private final Logger log;

    /** The process has ended, or is about to. */
    static final class Ended extends Exception {
        private static final long serialVersionUID = 1L;

        /** No other may take its place. */
        final boolean isFinal;

        Ended(String why, boolean isFinal) {
            super(why, null, false, false);
            this.isFinal = isFinal;
        }
    }

    static final class Frame {
        byte kind;
        ByteBuffer body;

        JsonObject json() {
            return JsonParser.parseString(new String(body.array(), StandardCharsets.UTF_8)).getAsJsonObject();
        }
    }

    QueryProcess(String task, Logger log) throws Ended {
        this.task = task;
        this.log = log;
        try {
            process = WorkerBinary.shared().process("bolt", "--", task).start();
        } catch (IOException error) {
            throw new Ended("cannot start its process: " + error.getMessage(), false);
        }
        input = new DataInputStream(process.getInputStream());
        output = new DataOutputStream(process.getOutputStream());
        QueryTask.start(task + "-log", this::relayLog);
    }

    /** If the process has gone, the reader is the one to find out. */
    void send(byte kind, byte[] body) {
        try {
            output.writeByte(kind);
            output.writeInt(body.length);
            output.write(body);
            output.flush();
        } catch (IOException gone) {
            log.debug("{} cannot write to its process", task, gone);
        }
    }

    Frame read() throws Ended {
        Frame frame = new Frame();
        try {
            frame.kind = input.readByte();
            frame.body = ByteBuffer.allocate(input.readInt());
            input.readFully(frame.body.array());
        } catch (IOException gone) {
            throw new Ended("its process ended and gave no reason, as when it is killed by a signal or for lack of memory", false);
        }
        if (frame.kind == Wire.FAILED) {
            throw new Ended(frame.json().get("message").getAsString(), frame.json().get("is_final").getAsBoolean());
        }
        return frame;
    }

    /** Returns once it has gone. It has nothing to save, since whatever is not in a checkpoint is not acked. */
    void stop() {
        try {
            process.destroyForcibly().waitFor(5, TimeUnit.SECONDS);
        } catch (InterruptedException shuttingDown) {
            Thread.currentThread().interrupt();
        }
    }

    /** Each line starts with its level. */
    private void relayLog() {
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                String text = LogText.literal(task + ": " + line.replaceFirst("^(ERROR|WARN|INFO|DEBUG|TRACE) ", ""));
                if (line.startsWith("INFO ")) {
                    log.info(text);
                } else if (line.startsWith("DEBUG ") || line.startsWith("TRACE ")) {
                    log.debug(text);
                } else {
                    log.warn(text);
                }
            }
        } catch (IOException closed) {
            log.debug("the log of {} is closed", task, closed);
        }
    }
}
