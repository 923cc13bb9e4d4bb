package stormcql.app;

import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import stormcql.common.Failure;
import stormcql.common.Json;

/** The jar's worker for this machine, copied to a temporary folder, with the command that starts it here. */
public final class WorkerBinary implements AutoCloseable {
    /** A system property that names a program to use in place of the jar's, as on a machine that is not Linux. */
    private static final String PROGRAM_PROPERTY = "stormcql.program";

    private static WorkerBinary shared;

    public final Path folder;
    private final Scratch scratch;
    private List<String> command;
    private String descriptorVersion;

    /** One architecture's entry in {@link JarLayout#WORKER_INDEX}. */
    private static final class Entry {
        List<String> libraries;
        /** What to put before the program if it cannot start alone, in the order to try. */
        List<List<String>> loaders;
    }

    /** How a short run ended, and the start of what it printed, on one line. */
    static final class Outcome {
        int status;
        String output;
    }

    private WorkerBinary() throws IOException {
        scratch = new Scratch();
        folder = scratch.folder;
    }

    /** The one copy that all of this JVM shares. It is not to be closed. */
    public static synchronized WorkerBinary shared() {
        if (shared == null) {
            shared = unpack();
            // Supervisors clear a worker's temporary folder, but nobody does that for any other JVM.
            Runtime.getRuntime().addShutdownHook(new Thread(shared::close));
        }
        return shared;
    }

    /** Gives the command of the shared copy, once it is known to read the application's descriptor. */
    public static List<String> install(Object descriptorVersion) {
        WorkerBinary installed = shared();
        if (!installed.descriptorVersion.equals(descriptorVersion.toString())) {
            throw new Failure("the jar's worker reads descriptors of version '" + installed.descriptorVersion
                    + "', but the application's is " + descriptorVersion
                    + "; package it with a worker of the same stormcql release");
        }
        return Collections.unmodifiableList(installed.command);
    }

    /** Supervisors unpack a jar without the execute bit, into a folder that may be read-only, so this makes a copy. */
    public static WorkerBinary unpack() {
        String architecture = System.getProperty("os.arch").replace("amd64", "x86_64");
        WorkerBinary worker = null;
        try {
            String program = System.getProperty(PROGRAM_PROPERTY);
            Entry entry = program == null ? find(architecture) : null;
            worker = new WorkerBinary();
            if (entry != null) {
                worker.chooseCommand(architecture, entry);
            } else {
                worker.use(program);
            }
            return worker;
        } catch (IOException | InterruptedException error) {
            if (worker != null) {
                worker.close();
            }
            throw new Failure("the jar's worker cannot run on this machine: " + error.getMessage()
                    + ". It needs the system that `stormcql package` named, and a java.io.tmpdir that allows programs");
        }
    }

    private void use(String program) throws InterruptedException {
        String failure = probe(Collections.singletonList(program));
        if (failure != null) {
            close();
            throw new Failure("-D" + PROGRAM_PROPERTY + "=" + program + " cannot be run: " + failure);
        }
    }

    private static Entry find(String architecture) throws IOException {
        if (!System.getProperty("os.name").equals("Linux")) {
            throw new Failure("the jar's workers are for Linux, and this is " + System.getProperty("os.name")
                    + "; name a stormcql for this machine with -D" + PROGRAM_PROPERTY + "=FILE");
        }
        try (Reader text = new InputStreamReader(JarLayout.openNative(JarLayout.WORKER_INDEX), StandardCharsets.UTF_8)) {
            JsonObject index = Json.GSON.fromJson(text, JsonObject.class);
            if (!index.has(architecture)) {
                throw new Failure("the jar has no worker for " + architecture + ", only for " + index.keySet()
                        + "; add one with `stormcql package --worker`");
            }
            return Json.GSON.fromJson(index.get(architecture), Entry.class);
        }
    }

    /** The machine's own libraries come first: they get its security updates, and fit its plugins. */
    private void chooseCommand(String architecture, Entry entry) throws IOException, InterruptedException {
        String program = copy(JarLayout.WORKERS + "/" + architecture, "stormcql").toString();
        String failure = probe(Collections.singletonList(program));
        if (failure == null) {
            return;
        }
        for (String library : entry.libraries) {
            copy(JarLayout.LIBRARIES + "/" + architecture + "/" + library, library);
        }
        for (List<String> loader : entry.loaders) {
            List<String> candidate = new ArrayList<>();
            loader.forEach(word -> candidate.add(word.replace("{folder}", folder.toString())));
            candidate.add(program);
            failure = probe(candidate);
            if (failure == null) {
                return;
            }
        }
        throw new IOException(failure);
    }

    private Path copy(String part, String name) throws IOException {
        Path file = folder.resolve(name);
        Files.createDirectories(file.getParent());
        try (InputStream content = JarLayout.openNative(part)) {
            Files.copy(content, file);
        }
        return Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
    }

    /** Takes the candidate as the command, and gives why it does not run, or null if it does. */
    private String probe(List<String> candidate) throws InterruptedException {
        command = candidate;
        try {
            Outcome outcome = run(command(Arrays.asList("worker", "--probe")));
            descriptorVersion = outcome.output;
            return outcome.status == 0 ? null : outcome.output + " (exit status " + outcome.status + ")";
        } catch (IOException notStarted) {
            return notStarted.getMessage();
        }
    }

    public List<String> command(List<String> arguments) {
        return Stream.concat(command.stream(), arguments.stream()).collect(Collectors.toList());
    }

    /** Prepares a run with pipes for its three streams. The caller ends the process. */
    public ProcessBuilder process(String... arguments) {
        return new ProcessBuilder(command(Arrays.asList(arguments)));
    }

    static Outcome run(List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        process.getOutputStream().close();
        Outcome outcome = new Outcome();
        try (BufferedReader reader =
                new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8))) {
            outcome.output = reader.lines().limit(20).map(String::trim).collect(Collectors.joining(" ")).trim();
        }
        outcome.status = process.waitFor();
        return outcome;
    }

    /** Deletes the folder, with all that is in it. */
    @Override
    public void close() {
        scratch.close();
    }
}
