// The tab keeps the reviewer's name. Were it in the address, Back or a copied link would change who you are.

export default function ({ data, setTriggerValue }) {
  const kept = sessionStorage.getItem("reviewer");
  if (data.named) sessionStorage.setItem("reviewer", data.name);
  else if (kept) setTriggerValue("found", kept);
  // Or the keys for a verdict would be typed into the name.
  document.onkeyup = ({ key, target }) => {
    if (key === "Enter" && target.matches(".st-key-reviewer input")) target.blur();
  };
}
