// Keeps <time data-tick> current, by the server's clock: the reader's may be wrong.
const skew = Date.parse(document.body.dataset.now) - Date.now();

function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m` : `${seconds}s`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-tick]")) {
    const passed = Date.now() + skew - Date.parse(time.dateTime);
    const text = duration(time.dataset.tick === "since" ? passed : -passed);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);
