// What a member has typed into this tab is not for whoever uses it next.

document.getElementById("member").closest("form").addEventListener("submit", () => {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("draft")) sessionStorage.removeItem(key);
});
