/** Streaming SQL inside Java topologies, and its tests in JUnit. No other package of this jar is an API. */
package stormcql.api;
