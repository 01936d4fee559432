# The cases that are there from the start. Nobody has counted how often they work.
- case_id: case-race-condition-fix
  domain: software-engineering
  problem:
    description: A race condition between concurrent threads or goroutines corrupts shared data
    context: The failure is intermittent, and comes more often under load
    goals: [Make access to the shared state safe, Avoid a deadlock]
  solution:
    description: Give the shared state one owner, or guard every access to it with one lock.
    approach: Synchronization
    steps:
      - Reproduce it under a race detector, such as `go test -race`, or in a stress loop.
      - List every read and write of the state that is involved.
      - Guard them all with one mutex, or hand the state to one owner behind a channel or queue.
      - Keep each check and the action that rests on it inside the same critical section.
      - Take locks in one fixed order, and keep the stress test as a regression test.
- case_id: case-ci-test-failure
  domain: software-engineering
  problem:
    description: Tests pass locally but fail in the CI pipeline
    context: The build environment differs, and some failures are flaky
    goals: [Find the cause of the failure, Make the build reliable]
  solution:
    description: Reproduce the CI environment, and remove its differences one at a time.
    approach: Comparing environments
    steps:
      - Read the first error in the log, and find the last run that passed.
      - Run the same command on a clean checkout, in the same image.
      - Compare versions, variables, time zone, locale, permissions and the order of the tests.
      - Change one difference at a time until the failure comes and goes with it.
      - Pin that difference, or make the test independent of it.
- case_id: case-performance-optimization
  domain: software-engineering
  problem:
    description: A slow application or service has poor performance and high latency
    context: Response time, CPU or memory use grows with the data
    goals: [Find the bottleneck, Optimize it]
  solution:
    description: Measure first, change only the largest cost, and measure again.
    approach: Profiling
    steps:
      - Write a repeatable benchmark with realistic data, and set a target.
      - Profile processor time, allocations and waiting.
      - Remove the largest cost, by a better algorithm, an index, batching or a cache.
      - Run the tests and the benchmark, and keep the change only if it helps.
      - Repeat until the target is met.
