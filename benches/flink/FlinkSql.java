import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs the script at each path that it reads, on a Flink inside this JVM, and then prints {@code done}. */
public final class FlinkSql {
    private FlinkSql() {}

    public static void main(String[] unused) throws Exception {
        var paths = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String path = paths.readLine(); path != null; path = paths.readLine()) {
                // The job before this one is not to cost it anything.
                System.gc();
                run(Files.readString(Path.of(path)));
                System.out.println("done");
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** A script's statements end in a semicolon, and its {@code SET 'key' = 'value'} lines come first. */
    private static void run(String script) throws Exception {
        Configuration settings = new Configuration();
        TableEnvironment tables = null;
        for (String text : script.strip().split(";")) {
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
}
