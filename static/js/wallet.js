// Sign-In with Ethereum through the browser's EIP-1193 provider. The server writes the message.
const form = document.querySelector("#wallet");
const button = form.querySelector("button");
const notice = form.querySelector("[role=alert]");
const USER_REFUSED = 4001;

const toHex = (text) =>
  "0x" + Array.from(new TextEncoder().encode(text), (byte) => byte.toString(16).padStart(2, "0")).join("");

async function messageFor(address, chainId) {
  const body = new FormData(form);
  body.set("address", address);
  body.set("chain_id", chainId);
  const response = await fetch(form.dataset.message, { method: "POST", body }).catch(() => {
    throw new Error("The server did not answer. Check your connection, and try again.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error?.message ?? "The server refused. Reload the page and try again.");
  return answer.message;
}

async function signIn(wallet) {
  if (!wallet) throw new Error("No wallet was found in this browser. Install one and reload, or use a password.");
  const [address] = await wallet.request({ method: "eth_requestAccounts" });
  if (!address) throw new Error("The wallet shared no account. Unlock it and try again.");
  // Any chain will do, but wallets warn about a message for one that they are not on.
  const chainId = await wallet.request({ method: "eth_chainId" }).catch(() => 1);
  const message = await messageFor(address, BigInt(chainId ?? 1));
  form.elements.signature.value = await wallet.request({ method: "personal_sign", params: [toHex(message), address] });
  form.elements.message.value = message;
  form.submit();
}

button.addEventListener("click", async () => {
  notice.hidden = true;
  button.disabled = true;
  try {
    await signIn(window.ethereum);
  } catch (error) {
    notice.textContent = error.code === USER_REFUSED ? "You declined in the wallet, so you are not signed in." : error.message;
    notice.hidden = false;
  } finally {
    button.disabled = false;
  }
});
