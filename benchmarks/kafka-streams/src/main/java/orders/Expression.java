package orders;

/** Works something out from an order or one of its items. */
interface Expression {
    Object of(Object element);

    interface Source {
        /** For a part of a rule, such as "id-format.test", and what the settings say there. */
        Expression compile(String part, String text);
    }
}
