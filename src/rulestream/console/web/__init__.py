"""What every page shares: the gate, the request, filters, rendering and exports."""
