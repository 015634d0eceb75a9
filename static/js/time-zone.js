// Tells the server which time zone the reader is in.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const secure = location.protocol === "https:" ? "; secure" : "";
// biome-ignore lint/suspicious/noDocumentCookie: cookieStore is missing on plain HTTP
document.cookie = `tz=${zone}; path=/; max-age=31536000; samesite=lax${secure}`;
