package orders;

import java.util.List;
import java.util.Map;
import org.apache.commons.jexl3.JexlOperator;
import org.apache.commons.jexl3.introspection.JexlPropertyGet;
import org.apache.commons.jexl3.introspection.JexlPropertySet;
import org.apache.commons.jexl3.introspection.JexlUberspect;

/** Lets JEXL read `a.b` and `a[b]` directly. Left to itself, it searches for getters by reflection at every read. */
final class JexlFields implements JexlUberspect.ResolverStrategy, JexlUberspect.PropertyResolver {
    private final List<JexlUberspect.PropertyResolver> resolvers = List.of(this);

    @Override
    public List<JexlUberspect.PropertyResolver> apply(JexlOperator operator, Object holder) {
        return resolvers;
    }

    @Override
    public JexlPropertyGet getPropertyGet(JexlUberspect uberspect, Object holder, Object key) {
        return new Field(key);
    }

    @Override
    public JexlPropertySet getPropertySet(JexlUberspect uberspect, Object holder, Object key, Object value) {
        return null;
    }

    private record Field(Object key) implements JexlPropertyGet {
        @Override
        public Object invoke(Object holder) {
            return tryInvoke(holder, key);
        }

        @Override
        public Object tryInvoke(Object holder, Object name) {
            return holder instanceof Map<?, ?> map ? map.get(name) : Order.get(holder, (String) name);
        }

        @Override
        public boolean tryFailed(Object value) {
            return false;
        }

        @Override
        public boolean isCacheable() {
            return true;
        }
    }
}
