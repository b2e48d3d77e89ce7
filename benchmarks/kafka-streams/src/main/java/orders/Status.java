package orders;

/** From best to worst. */
enum Status {
    SKIP, PASS, WARN, FAIL;

    final Label label = new Label(name());
}
