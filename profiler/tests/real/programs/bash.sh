# module: bash
cat >script <<'END'
declare -A seen
fibonacci() { if (($1 < 2)); then result=$1; else fibonacci $(($1 - 1)); local a=$result; fibonacci $(($1 - 2)); ((result += a)); fi; }
trap 'echo trapped' USR1
for word in {a..z}{0..99}; do
    [[ $word =~ ^([a-z])([0-9]+)$ ]] && ((seen[${BASH_REMATCH[1]}] += BASH_REMATCH[2]))
done
kill -USR1 $$
fibonacci 16
echo "$result ${#seen[@]} ${seen[q]}"
while read -r line; do echo "${line^^}"; done < <(printf '%s\n' one two three | sort)
(exit 3) &
wait $!
echo "status $? $(echo nested "$(echo deeply)")"
(: "${absent?is not set}") 2>&1
eval 'if then' 2>&1
echo done
END
$RUN bash script
