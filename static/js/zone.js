// Tells the server which time zone the reader is in.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const secure = location.protocol === "https:" ? "; secure" : "";
document.cookie = `tz=${zone}; path=/; max-age=31536000; samesite=lax${secure}`;
