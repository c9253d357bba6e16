"""The interactive viewer: a `Session` answers the page's requests, and a carrier such as `Server` brings them."""
