"""The interactive viewer. A `Session` answers the page's requests, and a carrier such as `Server` delivers them."""
