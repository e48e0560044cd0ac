const emoji = new Map(Object.entries({
  "+1": "👍", "-1": "👎", alarm_clock: "⏰", arrow_double_up: "⏫", arrow_forward: "▶️", arrow_right: "➡️",
  arrow_up: "⬆️", arrows_counterclockwise: "🔄", ballot_box_with_check: "☑️", bell: "🔔", black_circle: "⚫",
  bust_in_silhouette: "👤", busts_in_silhouette: "👥", clipboard: "📋", clock3: "🕒", double_vertical_bar: "⏸️",
  exclamation: "❗", eyes: "👀", gear: "⚙️", grey_question: "❔", heavy_check_mark: "✔️", heavy_minus_sign: "➖",
  heavy_multiplication_x: "✖️", hourglass: "⌛", hourglass_flowing_sand: "⏳", ice_cube: "🧊", inbox_tray: "📥",
  information_source: "ℹ️", key: "🔑", large_blue_circle: "🔵", large_green_circle: "🟢", large_orange_circle: "🟠",
  large_yellow_circle: "🟡", leftwards_arrow_with_hook: "↩️", link: "🔗", lock: "🔒", mag: "🔍", memo: "📝",
  no_entry: "⛔", no_entry_sign: "🚫", octagonal_sign: "🛑", outbox_tray: "📤", package: "📦", pencil2: "✏️",
  question: "❓", raised_hand: "✋", red_circle: "🔴", repeat: "🔁", robot_face: "🤖", rocket: "🚀",
  rotating_light: "🚨", shield: "🛡️", snowflake: "❄️", sparkles: "✨", speech_balloon: "💬", stopwatch: "⏱️",
  tada: "🎉", unlock: "🔓", warning: "⚠️", wastebasket: "🗑️", wave: "👋", white_check_mark: "✅",
  white_circle: "⚪", wrench: "🔧", x: "❌", zap: "⚡", zzz: "💤",
}));

// withEmoji replaces the :names: that it knows.
export const withEmoji = (text) => text.replace(/:([a-z0-9_+-]+):/g, (code, name) => emoji.get(name) ?? code);
