package stormcql.common;

import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.config.Configuration;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.filter.AbstractFilter;

/** Keeps out of Storm's log what would mislead its reader. */
public final class Logging {
    private static Configuration filtered;

    private Logging() {}

    /** Storm's client logs the whole configuration, and a stack trace for the cycle that credit makes. */
    public static void silence() {
        Configurator.setAllLevels(LogManager.ROOT_LOGGER_NAME, Level.OFF);
    }

    /** Drops the entries about one kind of exception. Call it each time: Log4j reloads its configuration. */
    public static synchronized void ignore(Class<? extends Throwable> kind) {
        Configuration configuration = LoggerContext.getContext(false).getConfiguration();
        if (configuration != filtered) {
            filtered = configuration;
            AbstractFilter filter = new AbstractFilter() {
                @Override
                public Result filter(LogEvent event) {
                    return kind.isInstance(event.getThrown()) ? Result.DENY : Result.NEUTRAL;
                }
            };
            configuration.getLoggers().values().forEach(logger -> logger.addFilter(filter));
        }
    }
}
