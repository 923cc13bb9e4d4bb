package stormcql.api;

import stormcql.common.Failure;

/** A script or a setting was refused, or stormcql could not run. The message is the one that the command prints. */
public final class CqlException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Such as {@code CQL-04012}, or null. */
    private final String code;

    CqlException(Failure failure) {
        super(failure.getMessage(), failure.getCause());
        this.code = failure.code == null ? null : "CQL-" + failure.code;
    }

    /**
     * Gives the error's code.
     *
     * @return a code such as {@code CQL-04012}, or null if the error has none
     */
    public String code() {
        return code;
    }
}
