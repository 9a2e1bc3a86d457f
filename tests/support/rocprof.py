"""Small files of AMD's profilers."""

TIMES = """Index,KernelName,pid,grd,wgr,scr,BeginNs,EndNs
0,"solve(double*, int) [clone .kd]",5,1024,256,0,9007199254740993001,9007199254740994001
1,"solve(double*, int) [clone .kd]",5,1024,256,0,9007199254740995000,9007199254740998000
2,pack,5,100,64,16,9007199254740999000,9007199254740999500
"""
TRAFFIC = """Index,KernelName,pid,grd,wgr,FETCH_SIZE,WRITE_SIZE
0,"solve(double*, int) [clone .kd]",6,1024,256,2.5,1
"""
STATISTICS = """"Name","Calls","TotalDurationNs","AverageNs","Percentage"
solve(double*, int) [clone .kd],2,4000,2000,88.9
pack,1,500,500,11.1
"""
COUNTERS = "Guid,Dispatch_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value\n"
AGENTS = """Agent_Type,Cu_Count,Max_Engine_Clk_Fcompute,Max_Waves_Per_Cu,Lds_Size_In_Kb,Name
GPU,256,2000,32,160,gfx950
"""
