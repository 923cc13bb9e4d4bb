package stormcql.common;

/** Makes text safe to log. It needs no Log4j, since a user of the library may have put another logger behind SLF4J. */
public final class LogText {
    private static final boolean HAS_LOOKUPS = hasLookups();

    private LogText() {}

    /** Before 2.16, Log4j acts on a dollar and braces in a message. Storm 1.2.4 has 2.8.2. */
    private static boolean hasLookups() {
        try {
            Package core = Class.forName("org.apache.logging.log4j.core.Logger", false, LogText.class.getClassLoader()).getPackage();
            return !String.valueOf(core.getImplementationVersion()).matches("(2\\.(1[6-9]|[2-9]\\d)|[3-9])\\..*");
        } catch (ClassNotFoundException anotherLogger) {
            return false;
        }
    }

    /** A line that may quote a record, in a form that Log4j takes as mere text. */
    public static String literal(String line) {
        return HAS_LOOKUPS ? line.replace("${", "$ {") : line;
    }
}
