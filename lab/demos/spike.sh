# Once, a task with a higher priority takes the control loop's CPU.
(until [ -s demo.pmc ]; do sleep 0.1; done; sleep 5; workload hog 3 0.2 log-flusher >/dev/null) &
/bin/chrt -f 50 workload tick 3 200 control-loop >/dev/null &
sleep 1
pmctop watch -C 3 -p $! -d 0.1 --for 9s --record demo.pmc -b >/dev/null
