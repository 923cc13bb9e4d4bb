package stormcql.app;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;

/** A temporary folder that only its owner can read. */
public final class Scratch implements AutoCloseable {
    public final Path folder;

    public Scratch() throws IOException {
        folder = Files.createTempDirectory("stormcql");
    }

    /** Deletes the folder, with all that is in it. */
    @Override
    public void close() {
        try (Stream<Path> files = Files.walk(folder)) {
            files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        } catch (IOException alreadyGone) {
            // It was a temporary folder.
        }
    }
}
