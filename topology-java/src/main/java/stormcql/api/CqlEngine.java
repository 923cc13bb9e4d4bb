package stormcql.api;

import stormcql.app.Conversation;

/** What a test runs on. Both run the same tasks, and give the same rows. */
public enum CqlEngine {
    /** Threads of one process, which starts at once. */
    DIRECT,
    /**
     * Storm in local mode, which takes some seconds to start. It is the Storm on the tests' class path, which needs
     * {@code storm-server} ({@code storm-core} for Storm 1), and it runs in a JVM of its own.
     */
    LOCAL_MODE;

    Conversation open() {
        Conversation conversation = new Conversation();
        try {
            if (this == LOCAL_MODE) {
                conversation.useStorm();
            }
            return conversation;
        } catch (RuntimeException refused) {
            conversation.close();
            throw refused;
        }
    }
}
