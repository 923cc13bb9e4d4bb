import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs each script that it is given, one after the other, on a Flink inside this JVM. */
public final class FlinkSql {
    private FlinkSql() {}

    /** A script's statements end in a semicolon, and its {@code SET 'key' = 'value'} lines come first. */
    public static void main(String[] scripts) throws Exception {
        for (String script : scripts) {
            Configuration settings = new Configuration();
            TableEnvironment tables = null;
            for (String text : Files.readString(Path.of(script)).strip().split(";")) {
                String statement = text.strip();
                if (statement.startsWith("SET ")) {
                    String[] setting = statement.substring("SET ".length()).replace("'", "").split(" = ", 2);
                    settings.setString(setting[0], setting[1]);
                    continue;
                }
                if (tables == null) {
                    tables = TableEnvironment.create(settings);
                }
                tables.executeSql(statement).await();
            }
        }
        System.exit(0);
    }
}
