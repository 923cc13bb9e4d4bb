package example;

import static java.util.Arrays.asList;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import stormcql.api.CqlApplication;
import stormcql.api.CqlEngine;
import stormcql.api.CqlException;
import stormcql.api.CqlScript;
import stormcql.api.CqlTester;
import stormcql.api.CqlTests;

/** The library as a user's tests see it, when things go wrong too. It runs in the POSIX locale, with GREETING set. */
class LibraryTest {
    private static final String SALES = "CREATE TABLE sales (shop STRING, amount INT) "
            + "WITH ('connector' = 'filesystem', 'path' = 'sales', 'format' = 'csv');\n";
    private static final String OUT = "CREATE TABLE o (shop STRING, amount INT) "
            + "WITH ('connector' = 'filesystem', 'path' = 'o', 'format' = 'csv');\n";
    private static final String COPY = SALES + OUT + "INSERT INTO o SELECT * FROM sales;";

    @TempDir Path folder;
    private final String logging = logging();
    private final Set<String> earlier = withGreeting().keySet();

    @AfterEach
    void nothingIsLeftOrChanged() throws Exception {
        await(() -> processes().isEmpty(), "no process is left");
        assertEquals(logging, logging());
    }

    @Test
    void aMistakeIsThrownWithItsDiagnostic() throws IOException {
        Path file = write("wrong.sql", SALES + "SELECT amont FROM sales;");
        for (Executable use : new Executable[] {
            () -> CqlApplication.compile(CqlScript.fromFile(file)), () -> CqlTester.start(CqlScript.fromFile(file)),
        }) {
            CqlException refusal = thrown(CqlException.class, use, "wrong.sql:2:8", "SELECT amont FROM sales", "amount");
            assertTrue(refusal.getMessage().startsWith("error[" + refusal.code() + "]"), refusal.getMessage());
        }
        thrown(CqlException.class, () -> CqlApplication.compile(CqlScript.of(SALES)), "nothing to run");
        thrown(CqlException.class, () -> CqlApplication.compile("a/b", CqlScript.of(COPY)), "cannot be the name");
        thrown(CqlException.class, () -> CqlApplication.compile(CqlScript.of(COPY).set("topology.debug", "7")), "topology.debug");
        thrown(CqlException.class, () -> CqlApplication.compile(CqlScript.fromResource("visitors.sql")), "StormTuples");
        thrown(CqlException.class, () -> CqlApplication.compile(CqlScript.of("ADD FILE '" + file + "';" + COPY)),
                "resources/stormcql/files/wrong.sql");
        thrown(CqlException.class, () -> CqlApplication.compile(CqlScript.fromResource("traffic.sql")).config(), "BROKERS");
        thrown(CqlException.class, () -> CqlScript.fromResource("absent.sql"), "absent.sql");
        thrown(CqlException.class, () -> CqlTests.in(folder.toString()), "there is no .cqltest file");
    }

    @Test
    void aCaseFailsAloneAndAsTheCommandSays() throws Throwable {
        Path wrong = write("a.cqltest", COPY + "\n----\n> sales north,1\n< o north,2\n");
        write("b.cqltest", COPY + "\n----\n> sales north,1\n< o north,1\n");
        for (CqlEngine engine : CqlEngine.values()) {
            try (Stream<DynamicTest> stream = CqlTests.in(folder.toString(), engine)) {
                List<DynamicTest> tests = stream.collect(Collectors.toList());
                assertEquals("a.cqltest", tests.get(0).getDisplayName());
                assertEquals("FAILED " + wrong + ": line 5: > sales north,1\n  expected:\n    < o north,2\n  actual:\n    < o north,1",
                        thrown(AssertionError.class, tests.get(0).getExecutable()).getMessage());
                tests.get(1).getExecutable().execute();
                assertEquals(engine == CqlEngine.LOCAL_MODE, processes().toString().contains("stormcql.LocalMode"));
            }
            assertEquals(new TreeMap<>(), processes());
        }
    }

    @Test
    void aCaseCanBeBlessedAfterItsStreamHasClosed() throws Throwable {
        Path file = write("a.cqltest", COPY + "\n----\n> sales north,1\n");
        DynamicTest test;
        try (Stream<DynamicTest> stream = CqlTests.in(file.toString())) {
            test = stream.iterator().next();
        }
        System.setProperty("stormcql.bless", "true");
        try {
            test.getExecutable().execute();
        } finally {
            System.clearProperty("stormcql.bless");
        }
        assertTrue(Files.readAllLines(file).contains("< o north,1"));
    }

    @Test
    void theTesterPassesOverNothing() {
        try (CqlTester test = CqlTester.start(CqlScript.of(COPY))) {
            assertEquals("FAILED script: step 1: > sales north,1\n  expected:\n    < o north,2\n  actual:\n    < o north,1",
                    thrown(AssertionError.class, () -> test.feed("sales", "north,1").expect("o", "north,2")).getMessage());
            thrown(AssertionError.class, () -> test.feed("sales", "north,many"), "step 2: > sales north,many", "! sales: ", "amount");
            assertTrue(test.feedRejected("sales", "north,many").contains("amount"));
            thrown(AssertionError.class, () -> test.feedRejected("sales", "north,3"), "expected:\n    ! sales");
            thrown(AssertionError.class, () -> test.expect("p"), "p is no output", "those are: o");
            thrown(AssertionError.class, () -> test.feed("sale", "north,1"), "sale is no input");
            thrown(AssertionError.class, () -> test.feed("sales", singletonMap("partition", 1), "north,1"), "no partition '1'");
            thrown(IllegalArgumentException.class, () -> test.advance(Duration.ofSeconds(-1)), "cannot go back");
            test.expect("O", "north,3").feed("sales", "\"two\nlines\",4").expect("o", "\"two\nlines\",4").end();
            thrown(AssertionError.class, () -> test.feed("sales", "north,1"), "no record can follow");
        }
        thrown(CqlException.class, () -> CqlTester.of(CqlScript.of(COPY)).partitions("sale", "1").start(), "sale is no input");
    }

    @Test
    void theTesterHasViewsLookupsAndAnyText() {
        CqlScript script = CqlScript.of(SALES.replace("INT)", "INT, pt AS PROCTIME())") + OUT
                + "CREATE TABLE shops (shop STRING, town STRING) "
                + "WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:shops.db', 'table-name' = 'shops');"
                + "CREATE VIEW own AS SELECT shop, amount FROM sales WHERE shop = ${param:shop};"
                + "INSERT INTO o SELECT town, amount FROM sales JOIN shops FOR SYSTEM_TIME AS OF sales.pt ON shops.shop = sales.shop;");
        try (CqlTester test = CqlTester.of(script.param("shop", "süd")).watch("own").start()) {
            test.answer("shops", singletonList("süd"), asList("süd", "東京")).answer("shops", singletonList("west"), asList("west", null));
            test.feed("sales", "süd,1", "north,2", "west,3").expect("own", "süd,1");
            assertEquals(asList("東京,1", ",3"), test.rows("o"));
        }
    }

    @Test
    void eachPartitionHoldsTheWatermarkBack() {
        CqlScript script = CqlScript.of(SALES.replace("INT)", "INT, ts TIMESTAMP(0), WATERMARK FOR ts AS ts)") + OUT
                + "INSERT INTO o SELECT shop, SUM(amount) FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' HOUR)) "
                + "GROUP BY shop, window_start, window_end;");
        Map<String, Integer> first = singletonMap("partition", 1);
        try (CqlTester test = CqlTester.of(script).partitions("sales", "1", "2").start()) {
            test.feed("sales", first, "north,1,2024-02-09 09:00:00").feed("sales", first, "north,2,2024-02-09 11:00:00").expect("o");
            test.feed("sales", singletonMap("partition", 2), "north,4,2024-02-09 11:00:00").expect("o", "north,1");
        }
    }

    @Test
    void anApplicationRunsAndFailsInTheUsersOwnCluster() throws Exception {
        Path input = write("in.csv", "north,1\nnorth,2\n");
        CqlApplication app = CqlApplication.compile("totals", CqlScript.of(
                "CREATE INPUT STREAM sales (shop STRING, amount INT) SOURCE FileInput PROPERTIES (path = '" + input + "');"
                + "CREATE OUTPUT STREAM o SINK FileOutput PROPERTIES (path = '" + folder + "/${env:GREETING}');"
                + "INSERT INTO o SELECT shop, sum(amount) FROM sales[ROWS 2 BATCH] GROUP BY shop;"));
        Config config = app.config();
        assertFalse(config.toString().contains(System.getenv("GREETING")));
        assertNotEquals(config.get("stormcql.run"), app.config().get("stormcql.run"));

        LocalCluster cluster = new LocalCluster.Builder().withDaemonConf(Config.STORM_LOCAL_HOSTNAME, "localhost").build();
        try {
            cluster.submitTopology(app.name(), config, app.topology());
            File output = folder.resolve(System.getenv("GREETING")).toFile();
            await(() -> output.exists() && Stream.of(output.listFiles()).anyMatch(file -> read(file.toPath()).equals("north,3\n")),
                    "the total is written");
            // With state and no checkpoints, a cluster's worker would end its JVM for these.
            Map<String, String> tasks = processes();
            tasks.values().removeIf(command -> command.contains(" o[0]"));
            assertEquals(2, tasks.size(), tasks.toString());
            for (String id : tasks.keySet()) {
                assertEquals(0, new ProcessBuilder("kill", "-KILL", id).start().waitFor());
            }
            await(() -> cluster.getTopologyInfoByName(app.name()).get_errors().values().stream()
                    .filter(errors -> errors.toString().contains("ended unexpectedly")).count() == 2, "both deaths are reported");
            Thread.sleep(4000);
        } finally {
            cluster.close();
        }
    }

    private Path write(String name, String text) throws IOException {
        return Files.write(folder.resolve(name), text.getBytes(StandardCharsets.UTF_8));
    }

    private static String read(Path file) {
        try {
            return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
        } catch (IOException gone) {
            return "";
        }
    }

    private static <T extends Throwable> T thrown(Class<T> kind, Executable work, String... words) {
        T thrown = assertThrows(kind, work);
        for (String word : words) {
            assertTrue(thrown.getMessage().contains(word), thrown.getMessage());
        }
        return thrown;
    }

    private void await(Callable<Boolean> holds, String what) throws Exception {
        for (int tries = 0; !holds.call(); tries++) {
            assertTrue(tries < 900, "waited in vain until " + what + ", with " + processes());
            Thread.sleep(100);
        }
    }

    /** The commands, by id, of all that the test has started, even if their parents have gone. */
    private Map<String, String> processes() {
        Map<String, String> commands = withGreeting();
        commands.keySet().removeAll(earlier);
        return commands;
    }

    private static Map<String, String> withGreeting() {
        Map<String, String> commands = new TreeMap<>();
        for (File process : new File("/proc").listFiles((parent, name) -> name.matches("\\d+"))) {
            if (read(process.toPath().resolve("environ")).contains("GREETING=" + System.getenv("GREETING"))) {
                commands.put(process.getName(), read(process.toPath().resolve("cmdline")).replace('\0', ' '));
            }
        }
        return commands;
    }

    private static String logging() {
        return LoggerContext.getContext(false).getConfiguration().getLoggers().values().stream()
                .map(logger -> logger.getName() + " " + logger.getLevel() + " " + logger.getFilter()).collect(Collectors.joining("\n"));
    }
}
