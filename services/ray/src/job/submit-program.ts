/**
 * The submitter, which runs in the user's Ray image. It uses Ray's Python client, because `ray job submit` takes the
 * entrypoint as words and joins them by Windows' rules, which no quoting survives.
 */
export const SUBMIT_PROGRAM = `import asyncio, contextlib, json, os, sys, threading, time
from ray.job_submission import JobSubmissionClient

order = json.loads(sys.argv[1])
job = order["job"]
job_id = job["submission_id"]
headers = json.loads(os.environ.get("RAY_JOB_HEADERS", "null"))
shown, printing, ended = 0, threading.Lock(), threading.Event()


def give_up(why):
    with contextlib.suppress(OSError), open("/dev/termination-log", "w") as file:
        file.write(why)
    sys.exit(why)


def patiently(what, call):
    while True:
        try:
            return call()
        except Exception as error:
            print(f"Waiting for {what}: {error}")
            time.sleep(2)


def look_up():
    try:
        return client.get_job_info(job_id)
    except RuntimeError as error:
        if "status code 404" in str(error):
            return None
        raise


def show(text, start):
    """Prints what is new in the part of the log that begins at start."""
    global shown
    with printing:
        print(text[max(shown - start, 0):], end="", flush=True)
        shown = max(shown, start + len(text))


async def read_log():
    start = 0
    async for text in client.tail_job_logs(job_id):
        show(text, start)
        start += len(text)


def follow_log():
    while True:
        with contextlib.suppress(Exception):
            asyncio.run(read_log())
        if ended.wait(2):
            return


def is_healthy():
    client._do_request("GET", "/api/gcs_healthz").raise_for_status()


client = patiently("the dashboard", lambda: JobSubmissionClient(order["address"], headers=headers))
patiently("the head", is_healthy)
if patiently("the dashboard", look_up) is None:
    if "session" in order:
        session = patiently("the dashboard", lambda: client._do_request("GET", "/api/version").json())
        if session.get("session_name") != order["session"]:
            give_up(f"Ray has restarted and may have run job {job_id} before, so it is not submitted again.")
    for tries_left in (2, 1, 0):
        try:
            client.submit_job(**job)
            break
        except Exception as error:
            if "No available agent" not in str(error) or not tries_left:
                give_up(f"The job could not be submitted:\\n{str(error)[-1000:]}")
    print(f"Job {job_id} was submitted.")

follower = threading.Thread(target=follow_log, daemon=True)
follower.start()
while True:
    info = patiently("the dashboard", look_up)
    if info is None:
        give_up(f"Ray no longer knows job {job_id}.")
    if info.status.is_terminal():
        break
    time.sleep(0.5)

# The stream closes seconds after the job ends, during which the cluster would hold its GPUs.
ended.set()
whole = None
if shown < 2**24:
    with contextlib.suppress(Exception):
        whole = client.get_job_logs(job_id)
if whole is None:
    follower.join()
else:
    show(whole, 0)
with printing:
    print(f"Job {job_id} ended as {info.status}: {info.message}", flush=True)
    os._exit(1 if order.get("exitAsJob") and info.status == "FAILED" else 0)
`;
