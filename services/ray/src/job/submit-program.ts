/**
 * The submitter, which runs in the user's Ray image. It uses Ray's Python client, because `ray job submit` takes the
 * entrypoint as words and joins them by Windows' rules, which no quoting survives.
 */
export const SUBMIT_PROGRAM = `import asyncio, json, os, sys, time
from ray.job_submission import JobSubmissionClient

order = json.loads(sys.argv[1])
job = order["job"]
job_id = job["submission_id"]
headers = json.loads(os.environ.get("RAY_JOB_HEADERS", "null"))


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


async def follow():
    async for text in client.tail_job_logs(job_id):
        print(text, end="")


def is_healthy():
    client._do_request("GET", "/api/gcs_healthz").raise_for_status()


client = patiently("the dashboard", lambda: JobSubmissionClient(order["address"], headers=headers))
patiently("the head", is_healthy)
if patiently("the dashboard", look_up) is None:
    if "session" in order:
        session = patiently("the dashboard", lambda: client._do_request("GET", "/api/version").json())
        if session.get("session_name") != order["session"]:
            sys.exit(f"Ray has restarted and may have run job {job_id} before, so it is not submitted again.")
    for tries_left in (2, 1, 0):
        try:
            client.submit_job(**job)
            break
        except RuntimeError as error:
            if "No available agent" not in str(error) or not tries_left:
                raise
    print(f"Job {job_id} was submitted.")

while True:
    try:
        asyncio.run(follow())
    except Exception as error:
        print(f"The log stream broke: {error}")
    info = patiently("the dashboard", look_up)
    if info is None:
        sys.exit(f"Ray no longer knows job {job_id}.")
    if info.status.is_terminal():
        break
    time.sleep(2)

print(f"Job {job_id} ended as {info.status}: {info.message}")
sys.exit(1 if order.get("exitAsJob") and info.status == "FAILED" else 0)
`;
