# A measure of the scan or of its result that had to keep to a limit.

string name
float64 value
float64 limit
bool least    # whether the value must reach the limit, or stay within it
string fix    # what to do as it nears the limit
