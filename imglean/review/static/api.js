// Calls to the server. An error's message is in the user's terms, and its `status` is HTTP's.

export async function call(method, values = {}) {
  const body = values instanceof Blob ? values : JSON.stringify(values);
  let response, answer;
  try {
    response = await fetch(`/api/${method}`, { method: "POST", body });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    answer = isJson ? await response.json() : { error: await response.text() };
  } catch {
    throw new Error("The server does not answer. Is imglean serve still running?");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
