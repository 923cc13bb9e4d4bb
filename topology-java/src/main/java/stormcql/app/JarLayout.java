package stormcql.app;

import java.io.InputStream;
import stormcql.common.Failure;

/** Where a packaged application keeps its parts: in {@code resources/}, which supervisors unpack. */
public final class JarLayout {
    public static final String FOLDER = "stormcql";
    public static final String DESCRIPTOR = "descriptor.json";
    public static final String FILES = "files";
    /** One worker for each architecture, named as {@code uname -m} names it. */
    static final String WORKERS = "workers";
    /** A folder for each architecture, with the shared libraries that a supervisor may lack. */
    static final String LIBRARIES = "libraries";
    /** For each architecture, the names of those libraries and the ways to start its worker with them. */
    static final String WORKER_INDEX = "workers.json";

    /** The keys that a submission can still set. One that ends in a dot is a prefix. */
    public static final String OPEN_SETTINGS = "open-settings.json";

    /**
     * Where the library keeps its workers. Local mode unpacks only the first jar that has {@code resources/}, so one
     * there would hide the user's own.
     */
    private static final String LIBRARY_FOLDER = "/META-INF/stormcql/";

    private JarLayout() {}

    /** A worker, a shared library or their index, of the library or else of a packaged application. */
    static InputStream openNative(String part) {
        InputStream input = JarLayout.class.getResourceAsStream(LIBRARY_FOLDER + part);
        if (input == null) {
            input = JarLayout.class.getResourceAsStream("/resources/" + FOLDER + "/" + part);
        }
        if (input == null) {
            throw new Failure("05005", "the class path lacks stormcql's " + part + ". Use a jar from `stormcql package`, "
                    + "and have a shaded jar keep the library's " + LIBRARY_FOLDER.substring(1), null);
        }
        return input;
    }

    public static InputStream open(String part) {
        InputStream input = JarLayout.class.getResourceAsStream("/resources/" + FOLDER + "/" + part);
        if (input == null) {
            throw new Failure("05005", "this jar holds no application; make one with `stormcql package`", null);
        }
        return input;
    }
}
