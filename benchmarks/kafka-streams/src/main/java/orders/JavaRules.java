package orders;

import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The same rules as code, for a team that will rebuild the application to change one. */
final class JavaRules implements Expression.Source {
    private static final Map<Integer, String> CHANNELS = Map.of(0, "Web", 1, "App", 2, "Phone", 3, "Shop");
    private static final Set<String> STATUSES = Set.of("OPEN", "PAID", "SHIPPED", "CANCELLED");
    private static final Set<String> CURRENCIES = Set.of("EUR", "GBP", "USD");
    private static final BigDecimal DEAREST_SHIPPING = new BigDecimal(50);
    private static final BigDecimal HIGH = new BigDecimal(1500);
    private static final BigDecimal MEDIUM = new BigDecimal(500);

    @Override
    public Expression compile(String part, String text) {
        return switch (part) {
            case "status-case.set" -> order -> text(order, "status").strip().toUpperCase(Locale.ROOT);
            case "email-case.set" -> order -> {
                String email = ofCustomer(order, "email");
                return email == null ? null : email.strip().toLowerCase(Locale.ROOT);
            };
            case "country-case.set" -> order -> ofCustomer(order, "country").toUpperCase(Locale.ROOT);
            case "channel-name.set" -> order -> CHANNELS.get(Order.<Integer>get(order, "channel"));
            case "line-total.set" -> JavaRules::lineTotal;
            case "id-format.test" -> matching("SO-[0-9]{9}", order -> text(order, "order_id"));
            case "status-known.test" -> order -> STATUSES.contains(text(order, "status"));
            case "status-known.message" -> order -> text(order, "status") + " is no status that we know";
            case "status-known.fix" -> order -> "UNKNOWN";
            case "currency-known.test" -> order -> CURRENCIES.contains(text(order, "currency"));
            case "email-format.test" -> matching("[a-z0-9._]+@[a-z0-9-]+\\.[a-z]{2,6}", order -> ofCustomer(order, "email"));
            case "name-given.test" -> order -> !ofCustomer(order, "name").isBlank();
            case "shipping-range.test" -> order -> {
                BigDecimal shipping = money(order, "shipping");
                return shipping.signum() >= 0 && shipping.compareTo(DEAREST_SHIPPING) <= 0;
            };
            case "sku-format.test" -> matching("[A-Z]{3}-[0-9]{4}", item -> text(item, "sku"));
            case "quantity/positive.test" -> item -> Order.get(item, "qty") instanceof Integer qty && qty > 0;
            case "quantity/plausible.test" -> item -> Order.<Integer>get(item, "qty") < 1000;
            case "quantity/plausible.message" -> item -> Order.<Integer>get(item, "qty") + " is a lot";
            case "price-positive.test" -> item -> money(item, "price").signum() > 0;
            case "total-adds-up.test" -> JavaRules::addsUp;
            case "total-adds-up.message" -> order -> money(order, "total") + " is not the sum of the items and shipping";
            case "priority/high.test" -> order -> money(order, "total").compareTo(HIGH) >= 0 && text(order, "status").equals("PAID");
            case "priority/high.set" -> order -> "HIGH";
            case "priority/medium.test" -> order -> money(order, "total").compareTo(MEDIUM) >= 0;
            case "priority/medium.set" -> order -> "MEDIUM";
            case "priority/low.set" -> order -> "LOW";
            default -> throw new IllegalArgumentException("there is no code for " + part);
        };
    }

    private static Expression matching(String pattern, Expression subject) {
        Matcher matcher = Pattern.compile(pattern).matcher("");
        return element -> subject.of(element) instanceof String text ? matcher.reset(text).matches() : null;
    }

    private static BigDecimal lineTotal(Object item) {
        Integer qty = Order.get(item, "qty");
        return qty == null ? null : money(item, "price").multiply(BigDecimal.valueOf(qty));
    }

    private static Boolean addsUp(Object order) {
        BigDecimal sum = money(order, "shipping");
        for (Object item : Order.<List<?>>get(order, "items")) {
            BigDecimal line = lineTotal(item);
            if (line == null) {
                return null;
            }
            sum = sum.add(line);
        }
        return sum.compareTo(money(order, "total")) == 0;
    }

    private static String ofCustomer(Object order, String name) {
        return text(Order.get(order, "customer"), name);
    }

    private static String text(Object holder, String name) {
        return Order.get(holder, name);
    }

    private static BigDecimal money(Object holder, String name) {
        return Order.get(holder, name);
    }
}
