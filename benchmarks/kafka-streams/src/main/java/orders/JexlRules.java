package orders;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.HashMap;
import java.util.Map;
import org.apache.commons.jexl3.JexlArithmetic;
import org.apache.commons.jexl3.JexlBuilder;
import org.apache.commons.jexl3.JexlContext;
import org.apache.commons.jexl3.JexlEngine;
import org.apache.commons.jexl3.JexlScript;
import org.apache.commons.jexl3.introspection.JexlPermissions;

/** Rules as settings: each expression is parsed once, and JEXL keeps the methods that it has resolved. */
final class JexlRules implements Expression.Source {
    private final JexlEngine engine = new JexlBuilder()
            .cache(512)
            .cacheThreshold(1000)
            .debug(false)
            .antish(false)
            .strict(true)
            .strategy(new JexlFields())
            .permissions(JexlPermissions.UNRESTRICTED)
            .arithmetic(new Money(true, MathContext.UNLIMITED, Integer.MIN_VALUE))
            .create();
    private final Map<String, Object> constants = new HashMap<>();

    JexlRules(Map<String, String> constants) {
        constants.forEach((name, text) -> this.constants.put(name, engine.createScript(text).execute(null)));
    }

    @Override
    public Expression compile(String part, String text) {
        JexlScript script = engine.createScript(text);
        return element -> script.execute(new Names(element, constants));
    }

    private record Names(Object element, Map<String, Object> constants) implements JexlContext {
        @Override
        public Object get(String name) {
            Object constant = constants.get(name);
            return constant != null ? constant : Order.get(element, name);
        }

        @Override
        public boolean has(String name) {
            return true;
        }

        @Override
        public void set(String name, Object value) {
            throw new UnsupportedOperationException("an expression cannot write " + name);
        }
    }

    /** JEXL's own arithmetic tries to turn each product into a long, at the price of an exception. */
    public static final class Money extends JexlArithmetic {
        public Money(boolean strict, MathContext precision, int scale) {
            super(strict, precision, scale);
        }

        @Override
        protected Number narrowBigDecimal(Object left, Object right, BigDecimal result) {
            return result;
        }
    }
}
