package stormcql.common;

/** The configuration keys that the submitter, the shim's tasks and the workers share. */
public final class Keys {
    /** Unique to a submission. */
    public static final String RUN = "stormcql.run";
    /** The name given at submission, or else the descriptor's. Checkpoints and consumer groups go by it. */
    public static final String NAME = "stormcql.name";
    /** The submitter's folder. */
    public static final String CWD = "stormcql.cwd";
    /** The overrides given at submission. */
    public static final String SETTINGS = "stormcql.settings";
    /** The version of the descriptor's format. */
    public static final String VERSION = "stormcql.descriptor.version";
    /** The values of environment variables. Never in Storm's configuration, only in a handshake. */
    public static final String ENV = "stormcql.env";
    /** The names of the variables that were set at submission. */
    public static final String ENV_NAMES = "stormcql.variables";
    /** Tasks run in the submitter's JVM, and so have its environment. */
    public static final String ENV_IS_SHARED = "stormcql.variables.shared";
    /** The application has state that no checkpoint restores, so a JVM's tasks can only start again all at once. */
    public static final String RESTARTS_TOGETHER = "stormcql.restarts.together";

    // For `status`: the components in the order of their rows, and those that print theirs.
    public static final String COMPONENTS = "stormcql.components";
    public static final String CONSOLE = "stormcql.console.components";
    /** What a worker needs to run user code. Only in a handshake, since it may hold a secret. */
    public static final String USER = "stormcql.user";

    // Paths. Local mode gives them; on a cluster each task finds them in the unpacked jar.
    public static final String DESCRIPTOR = "stormcql.descriptor";
    public static final String FILES = "stormcql.files";
    public static final String WORKER = "stormcql.worker";
    /** The spout that carries the descriptor, where no jar does. */
    public static final String CARRIER = "stormcql.descriptor.carrier";

    private Keys() {}
}
