/**
 * The insides of {@code stormcql.api.CqlQueryBolt}. Its other side is {@code src/engine/embedded}.
 *
 * <p>The executor's thread adds tuples to a {@code Backlog}. One thread sends its batches to the process, and another
 * reads the answers, and does all emitting and acking.
 */
package stormcql.embedded;
