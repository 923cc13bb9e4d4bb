package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.Collections;
import java.util.stream.Stream;
import org.apache.storm.generated.StormTopology;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import stormcql.api.CqlEngine;
import stormcql.api.CqlScript;
import stormcql.api.CqlTester;
import stormcql.api.CqlTests;

class QueriesTest {
    @TestFactory Stream<DynamicTest> cases() { return CqlTests.in("src/test/cql"); }

    @ParameterizedTest
    @EnumSource(CqlEngine.class)
    void eachSpanCountsItsOwnViews(CqlEngine engine) {
        CqlScript script = CqlScript.fromResource("traffic.sql").param("seconds", "10");
        try (CqlTester test = CqlTester.of(script).on(engine).start()) {
            test.feed("views", "/home,ann", "/home,bob", "/help,ann").advance(Duration.ofSeconds(9)).expect("traffic");
            test.advance(Duration.ofSeconds(1)).expect("traffic", "/home,2", "/help,1");

            test.feed("views", "/home,cy").end();
            assertEquals(Collections.singletonList("/home,1"), test.rows("traffic"));
        }
    }

    @Test
    void theQueryIsGroupedByPage() {
        StormTopology topology = Visitors.topology(Visitors.views("localhost:9092"), "/checkpoints", "totals.csv");
        assertEquals(Collections.singletonList("page"),
                topology.get_bolts().get("count").get_common().get_inputs().values().iterator().next().get_fields());
    }
}
